//! What a program that is not followed may have done to the files, and which failures that may have mended.

use super::disk::{Doubt, EVERY_DOUBT};
use super::interpreter::Shell;
use super::values::is_known;
use super::{Refused, UNKNOWN};
use crate::base::paths;
use crate::catalog::Writer;

pub const ACCOUNT_FILES: [&str; 2] = ["/etc/passwd", "/etc/group"];

/// The words that may name a file: operands, and the values in `--output=FILE`, `of=FILE` and `-o/FILE`.
fn named_files(arguments: &[String]) -> Vec<&str> {
    let mut names = Vec::new();
    for word in arguments {
        if let Some((key, value)) = word.split_once('=')
            && !key.contains(['/', '|'])
        {
            names.push(value);
        }
        if !word.starts_with('-') {
            names.push(word);
        } else if let Some(start) = word.find('/') {
            names.push(&word[start..]);
        }
    }
    names.retain(|name| !name.is_empty());
    names
}

fn writes_with(writer: &Writer, arguments: &[String]) -> bool {
    writer.only_with.is_empty() || arguments.iter().any(|word| writer.only_with.matches(word))
}

/// Of the `named` files, those that are written. The options `-t` and `-d` make others than the last one targets.
fn written_by<'n, 'w>(
    writer: &Writer,
    arguments: &[String],
    named: &'n [&'w str],
) -> &'n [&'w str] {
    let has_other_targets = arguments
        .iter()
        .any(|word| word.starts_with('-') && word.contains(['t', 'd']));
    let ends_in_operand = arguments.last().is_some_and(|word| !word.starts_with('-'));
    if writer.writes_last && ends_in_operand && !has_other_targets {
        return &named[named.len().saturating_sub(1)..];
    }
    named
}

impl Shell<'_> {
    pub fn note_changes(&mut self, name: &str, arguments: &[String]) {
        let programs = self.context.programs;
        let named = named_files(arguments);
        if let Some(writer) = programs
            .writers
            .iter()
            .find(|writer| writer.names.matches(name))
        {
            if writes_with(writer, arguments) {
                self.doubt_all(&EVERY_DOUBT, written_by(writer, arguments, &named));
                if writer.writes_here {
                    self.doubt_all(&[Doubt::Added, Doubt::Installed], &["."]);
                }
            }
        } else if name == "chmod" {
            for operand in named {
                self.doubt_mode(&self.path_of(operand));
            }
        } else if programs.permitting.matches(name) {
            self.doubt_all(&[Doubt::Rights], &named);
        } else if programs.removing.matches(name) {
            self.doubt_all(&[Doubt::Removed], &named);
        } else if programs.creating.matches(name) {
            self.doubt_all(&[Doubt::Added], &named);
        } else if programs.harmless.matches(name) {
            self.doubt_all(&[Doubt::Added], &["/"]);
        } else if programs.accounting.matches(name) {
            self.doubt_all(&[Doubt::Added], &["/"]);
            self.doubt_all(&[Doubt::Rewritten], &ACCOUNT_FILES);
        } else if !programs.read_only.matches(name) && !programs.from_driver.matches(name) {
            self.note_free_hand(arguments);
        }
    }

    /// A program of which nothing is known may have made any file that its user may. Of the files that are there, it is
    /// taken to change only those that it is given.
    pub fn note_free_hand(&mut self, arguments: &[String]) {
        let mut elevating = self.context.programs.elevating.iter();
        let may_become_root = elevating.any(|name| matches!(self.find_program(name), Ok(Some(_))));
        let user = if may_become_root { None } else { self.user() };
        self.disk.give_free_hand(user);
        let mut named = named_files(arguments);
        named.retain(|name| is_known(name) && paths::normalize(&self.path_of(name)) != "/");
        self.doubt_all(&[Doubt::Removed, Doubt::Rewritten], &named);
    }

    /// A new mode may make a program of a file that may have been written.
    pub fn doubt_mode(&mut self, path: &str) {
        self.disk.doubt(&[Doubt::Rights], path);
        if self.disk.doubts_within(Doubt::Added, path, usize::MAX) {
            self.disk.doubt(&[Doubt::Installed], path);
        }
    }

    pub fn doubt_all(&mut self, doubts: &[Doubt], operands: &[&str]) {
        for operand in operands {
            let path = self.path_of(operand);
            self.disk.doubt(doubts, &path);
        }
    }

    /// Whether a program of which nothing is known may have put right why `name` is refused.
    pub fn may_be_mended(&self, name: &str, why: &Refused) -> bool {
        match why {
            Refused::NotOnPath(list) => list.split(':').any(|folder| {
                let path = self.path_of(&paths::join(folder, name));
                self.disk.is_in_free_hands(&path)
            }),
            Refused::Absent | Refused::IsFolder | Refused::NoFormat => {
                self.disk.is_in_free_hands(&self.path_of(name))
            }
            Refused::NotExecutable(path) | Refused::Denied(path, _) => {
                self.disk.is_in_free_hands(path)
            }
            Refused::NoInterpreter(_) | Refused::NoEnvironment => {
                self.disk.has_free_hands() || name.contains(UNKNOWN)
            }
            _ => false,
        }
    }
}
