//! Reads what the supervisor and the agent report, among whatever the target's code prints.

use std::collections::HashMap;
use std::io::{self, BufReader, Read};

use super::protocol::{CheckId, Record};
use crate::base::text::decode;

const SIGILL: i32 = 4;
const SIGALRM: i32 = 14;
/// How qemu repeats what the wait status says.
const QEMU_SIGNAL: &str = "qemu: uncaught target signal";
const START: u8 = 0x1e;
const END: u8 = 0x1d;
const SEPARATOR: char = '\x1f';
const LONGEST: usize = 16 << 10;
const MOST_RECORDS: usize = 100_000;

/// All that one run of the supervisor reported.
#[derive(Default)]
pub struct Transcript {
    pub checks: HashMap<CheckId, CheckLog>,
    /// The supervisor reached the end of its plan.
    pub is_complete: bool,
}

/// The records of one check, and the end of what was printed during it.
#[derive(Default)]
pub struct CheckLog {
    records: Vec<Logged>,
    pub printed: Vec<u8>,
}

struct Logged {
    kind: Record,
    first: String,
    second: String,
}

impl CheckLog {
    /// The two fields of each record of these kinds, in order.
    pub fn all(&self, kinds: &[Record]) -> impl Iterator<Item = (&str, &str)> {
        self.records
            .iter()
            .filter(move |record| kinds.contains(&record.kind))
            .map(|record| (record.first.as_str(), record.second.as_str()))
    }

    /// The first field of the first record of this kind.
    pub fn first(&self, kind: Record) -> Option<&str> {
        self.records
            .iter()
            .find(|record| record.kind == kind)
            .map(|record| record.first.as_str())
    }

    /// As `waitpid` gives it: the exit status above the lowest 8 bits, or a signal in the lowest 7.
    pub fn wait_status(&self) -> Option<i32> {
        self.first(Record::Exited)?.parse().ok()
    }

    pub fn timed_out(&self) -> bool {
        self.has(&[Record::TimedOut])
            || self
                .wait_status()
                .is_some_and(|status| status & 0x7f == SIGALRM)
    }

    /// How this check ended. One without a child of its own ends with its `process`.
    pub fn death_within(&self, process: &Self) -> String {
        if self.has(&[Record::Exited]) {
            death(self, self)
        } else {
            death(process, self)
        }
    }

    pub fn has(&self, kinds: &[Record]) -> bool {
        self.all(kinds).next().is_some()
    }
}

/// The last two lines that are not blank, as one.
pub fn last_lines(printed: &[u8]) -> String {
    let text = decode(printed);
    let lines: Vec<&str> = text
        .lines()
        .map(str::trim)
        .filter(|line| !line.is_empty() && !line.starts_with(QEMU_SIGNAL))
        .collect();
    lines[lines.len().saturating_sub(2)..].join(" ")
}

/// How a process ended that did not report, with the last that it printed `during` a check.
pub fn death(log: &CheckLog, during: &CheckLog) -> String {
    let status = log.wait_status().unwrap_or(0);
    let how = match (log.first(Record::ExecFailed), status & 0x7f) {
        (Some("2"), _) => {
            return "cannot execute: the program or its interpreter does not exist".to_owned();
        }
        (Some(code), _) => {
            return format!(
                "cannot execute: {}",
                std::io::Error::from_raw_os_error(code.parse().unwrap_or(0)).kind()
            );
        }
        _ if log.timed_out() => "timed out".to_owned(),
        (_, 0) => format!("exit status {}", status >> 8),
        (_, SIGILL) => "killed by SIGILL: it ran an instruction that the CPU lacks".to_owned(),
        (_, signal) => format!(
            "killed by {}",
            signal_hook::low_level::signal_name(signal).unwrap_or("a signal")
        ),
    };
    let words = last_lines(&during.printed);
    if words.is_empty() {
        how
    } else {
        format!("{words} ({how})")
    }
}

impl Transcript {
    /// Adds what stood between `START` and `END`. Returns its check, unless it is no record.
    fn add_record(&mut self, text: &str) -> Option<CheckId> {
        let mut fields = text.split(SEPARATOR);
        let kind = Record::parse(fields.next()?)?;
        let id = fields.next()?.parse().ok()?;
        let first = fields.next().unwrap_or_default().to_owned();
        let second = fields.next().unwrap_or_default().to_owned();
        let records = &mut self.checks.entry(id).or_default().records;
        if records.len() < MOST_RECORDS {
            records.push(Logged {
                kind,
                first,
                second,
            });
        }
        self.is_complete = kind == Record::Finished;
        Some(id)
    }

    /// Moves `bytes` to what the check has printed, of which only the end is kept.
    fn add_printed(&mut self, id: CheckId, bytes: &mut Vec<u8>) {
        let printed = &mut self.checks.entry(id).or_default().printed;
        printed.append(bytes);
        printed.drain(..printed.len().saturating_sub(LONGEST));
    }
}

pub fn read(output: impl Read) -> io::Result<Transcript> {
    let mut transcript = Transcript::default();
    let mut pending = Vec::new();
    let mut in_record = false;
    let mut current = CheckId::default();
    for byte in BufReader::new(output).bytes() {
        match byte? {
            START => {
                transcript.add_printed(current, &mut pending);
                in_record = true;
            }
            END if in_record => {
                let text = decode(&std::mem::take(&mut pending));
                current = transcript.add_record(&text).unwrap_or(current);
                // A daemon that the target started may keep the pipe open for ever.
                if transcript.is_complete {
                    break;
                }
                in_record = false;
            }
            byte => {
                if pending.len() >= 2 * LONGEST {
                    pending.drain(..LONGEST);
                    in_record = false;
                }
                pending.push(byte);
            }
        }
    }
    Ok(transcript)
}
