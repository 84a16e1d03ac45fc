//! Reads what the supervisor and the agent report, among whatever the target's code prints.

use std::collections::HashMap;
use std::io::{self, BufReader, Read};

use crate::text::decode;

const START: u8 = 0x1e;
const END: u8 = 0x1d;
const SEPARATOR: char = '\x1f';
const LONGEST: usize = 16 << 10;
const MOST_RECORDS: usize = 100_000;

#[derive(Default)]
pub struct Heard {
    pub checks: HashMap<usize, Said>,
    /// The supervisor reached the end of its plan.
    pub is_complete: bool,
}

/// The records of one check, and the end of what was printed during it.
#[derive(Default)]
pub struct Said {
    records: Vec<(char, String, String)>,
    pub printed: Vec<u8>,
}

impl Said {
    pub fn all(&self, kinds: &str) -> impl Iterator<Item = (&str, &str)> {
        self.records
            .iter()
            .filter(move |(kind, ..)| kinds.contains(*kind))
            .map(|(_, first, second)| (first.as_str(), second.as_str()))
    }

    pub fn first(&self, kind: &str) -> Option<&str> {
        self.all(kind).next().map(|(first, _)| first)
    }
}

pub fn last_words(printed: &[u8]) -> String {
    let text = decode(printed);
    let lines: Vec<&str> = text.lines().map(str::trim).filter(|line| !line.is_empty()).collect();
    lines[lines.len().saturating_sub(2)..].join(" ")
}

pub fn read(output: impl Read) -> io::Result<Heard> {
    let (mut heard, mut pending, mut in_record, mut current) = (Heard::default(), Vec::new(), false, 0);
    for byte in BufReader::new(output).bytes() {
        match byte? {
            START => {
                let printed = &mut heard.checks.entry(current).or_default().printed;
                printed.append(&mut pending);
                printed.drain(..printed.len().saturating_sub(LONGEST));
                in_record = true;
            }
            END if in_record => {
                let text = decode(&std::mem::take(&mut pending));
                let mut fields = text.split(SEPARATOR).map(str::to_owned);
                let mut next = || fields.next().unwrap_or_default();
                if let (Some(kind), Ok(id)) = (next().chars().next(), next().parse()) {
                    let records = &mut heard.checks.entry(id).or_default().records;
                    records.extend((records.len() < MOST_RECORDS).then(|| (kind, next(), next())));
                    (current, heard.is_complete) = (id, kind == 'Z');
                }
                // A daemon that the target started may keep the pipe open for ever.
                if heard.is_complete {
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
    Ok(heard)
}
