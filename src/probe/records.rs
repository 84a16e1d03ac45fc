//! Reads what the supervisor and the agent report, among whatever the target's code prints.

use std::collections::HashMap;
use std::io::{self, BufReader, Read};

use super::protocol::{CheckId, Record};
use crate::base::text::decode;

const SIGALRM: i32 = 14;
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
    records: Vec<(Record, String, String)>,
    pub printed: Vec<u8>,
}

impl CheckLog {
    /// The two fields of each record of these kinds, in order.
    pub fn all(&self, kinds: &[Record]) -> impl Iterator<Item = (&str, &str)> {
        self.records
            .iter()
            .filter(move |(kind, ..)| kinds.contains(kind))
            .map(|(_, first, second)| (first.as_str(), second.as_str()))
    }

    /// The first field of the first record of this kind.
    pub fn first(&self, kind: Record) -> Option<&str> {
        self.records
            .iter()
            .find(|(own, ..)| *own == kind)
            .map(|(_, first, _)| first.as_str())
    }

    pub fn timed_out(&self) -> bool {
        let status = self
            .first(Record::Exited)
            .and_then(|status| status.parse::<i32>().ok());
        self.has(&[Record::TimedOut]) || status.is_some_and(|status| status & 0x7f == SIGALRM)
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
        .filter(|line| !line.is_empty())
        .collect();
    lines[lines.len().saturating_sub(2)..].join(" ")
}

/// How a process ended that did not report, with the last that it printed `during` a check.
pub fn death(log: &CheckLog, during: &CheckLog) -> String {
    let status: i32 = log
        .first(Record::Exited)
        .and_then(|status| status.parse().ok())
        .unwrap_or(0);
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
        (_, signal) => format!(
            "killed by {}",
            signal_hook::low_level::signal_name(signal).unwrap_or("a signal")
        ),
    };
    Some(last_lines(&during.printed))
        .filter(|words| !words.is_empty())
        .map_or(how.clone(), |words| format!("{words} ({how})"))
}

pub fn read(output: impl Read) -> io::Result<Transcript> {
    let (mut transcript, mut pending, mut in_record, mut current) =
        (Transcript::default(), Vec::new(), false, CheckId::default());
    for byte in BufReader::new(output).bytes() {
        match byte? {
            START => {
                let printed = &mut transcript.checks.entry(current).or_default().printed;
                printed.append(&mut pending);
                printed.drain(..printed.len().saturating_sub(LONGEST));
                in_record = true;
            }
            END if in_record => {
                let text = decode(&std::mem::take(&mut pending));
                let mut fields = text.split(SEPARATOR).map(str::to_owned);
                let mut next = || fields.next().unwrap_or_default();
                if let (Some(kind), Ok(id)) = (Record::parse(&next()), next().parse()) {
                    let records = &mut transcript.checks.entry(id).or_default().records;
                    records.extend((records.len() < MOST_RECORDS).then(|| (kind, next(), next())));
                    (current, transcript.is_complete) = (id, kind == Record::Finished);
                }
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
