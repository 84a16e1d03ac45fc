//! `mkdir`, `touch`, `rm`, `ln`, `cp`, `chmod` and `chown`, in their plain forms.

use super::disk::{Doubt, EVERY_DOUBT};
use super::files::{Attempt, Hindrance};
use super::interpreter::{Shell, ShellFlow, Tail};
use super::invocation::Invocation;
use super::values::is_known;
use crate::base::paths;
use crate::tree::{Node, NodeKind};

const LINK_MODE: u16 = 0o777;
const USUAL_UMASK: u16 = 0o022;

/// The mode after `chmod CHANGE`, for a number or one clause such as `u+x`.
fn changed_mode(mode: u16, change: &str) -> Option<u16> {
    let Some(sign) = change.find(['+', '-']) else {
        return u16::from_str_radix(change, 8)
            .ok()
            .filter(|mode| *mode <= 0o7777);
    };
    let mut classes = if sign == 0 { !USUAL_UMASK } else { 0 };
    for class in change[..sign].chars() {
        classes |= match class {
            'u' => 0o700,
            'g' => 0o070,
            'o' => 0o007,
            'a' => 0o777,
            _ => return None,
        };
    }
    let mut bits = 0;
    for right in change[sign + 1..].chars() {
        bits |= match right {
            'r' => 0o444,
            'w' => 0o222,
            'x' => 0o111,
            _ => return None,
        };
    }
    if change[sign..].starts_with('+') {
        Some(mode | (bits & classes))
    } else {
        Some(mode & !(bits & classes))
    }
}

/// What is done to each operand.
#[derive(Clone, Copy)]
enum FileAction<'w> {
    MakeFolder,
    Touch,
    Remove,
    ChangeMode(&'w str),
    ChangeOwner,
    /// With the link's text.
    Link(&'w str),
    /// With the source.
    Copy(&'w str),
}

/// The option letters that are followed. `None` for another program.
fn letters_of(utility: &str) -> Option<&'static str> {
    Some(match utility {
        "mkdir" => "p",
        "touch" => "",
        "rm" => "frR",
        "ln" => "sfn",
        "cp" => "afprRL",
        "chmod" | "chown" | "chgrp" => "R",
        _ => return None,
    })
}

impl Shell<'_> {
    /// `None` for another program, or a form that is not followed.
    pub fn file_utility(
        &mut self,
        name: &str,
        arguments: &[String],
        tail: Tail,
    ) -> Option<ShellFlow> {
        let call = Invocation::parse(arguments, letters_of(name)?)?;
        let (action, operands) = match (name, &call.operands[..]) {
            ("mkdir", all) => (FileAction::MakeFolder, all),
            ("touch", all) => (FileAction::Touch, all),
            ("rm", all) => (FileAction::Remove, all),
            ("chmod", [change, rest @ ..]) => (FileAction::ChangeMode(change), rest),
            ("chown" | "chgrp", [_, rest @ ..]) => (FileAction::ChangeOwner, rest),
            ("ln", [text, _]) if call.has('s') => (FileAction::Link(text), &call.operands[1..]),
            ("cp", [source, _]) => (FileAction::Copy(source), &call.operands[1..]),
            _ => return None,
        };
        if operands.is_empty()
            || call
                .operands
                .iter()
                .any(|word| word.is_empty() || !is_known(word))
        {
            return None;
        }
        // The program goes on after a failure, and the first sure one decides its status.
        let mut outcome = Ok(());
        let mut subject = String::new();
        for operand in operands {
            let path = self.path_of(operand);
            let attempt = self.act_on(action, &call, &path);
            if attempt.is_err() && matches!(outcome, Ok(()) | Err(Hindrance::Unknown)) {
                outcome = attempt;
                subject = path;
            }
        }
        Some(self.conclude(outcome, &subject, tail))
    }

    fn act_on(&mut self, action: FileAction, call: &Invocation, path: &str) -> Attempt {
        match action {
            FileAction::MakeFolder if call.has('p') => self.make_folders(path),
            FileAction::MakeFolder => self.make_folder(path),
            FileAction::Touch => self.touch(path),
            FileAction::Remove => self.rm(call, path),
            FileAction::ChangeMode(change) => self.chmod(call, change, path),
            FileAction::ChangeOwner => self.change_rights_somehow(path),
            FileAction::Link(text) => self.ln(call, text, path),
            FileAction::Copy(source) => self.cp(call, source, path),
        }
    }

    fn leave_unknown(&mut self, doubts: &[Doubt], path: &str) -> Attempt {
        self.disk.doubt(doubts, path);
        Err(Hindrance::Unknown)
    }

    fn rm(&mut self, call: &Invocation, path: &str) -> Attempt {
        let is_recursive = call.has('r') || call.has('R');
        match self.look_at_entry(path) {
            Err(Hindrance::Fails) if call.has('f') => Ok(()),
            Err(Hindrance::Fails) => Err(Hindrance::Fails),
            Ok(node) if node.is_folder() && !is_recursive => Err(Hindrance::Fails),
            Ok(_) if !path.ends_with(['/', '.']) => self.remove(path),
            _ => self.leave_unknown(&[Doubt::Removed], path),
        }
    }

    fn chmod(&mut self, call: &Invocation, change: &str, path: &str) -> Attempt {
        if let Ok(node) = self.look(path)
            && !(call.has('R') && node.is_folder())
            && !self.has_set_umask
            && let Some(mode) = changed_mode(node.rights().mode, change)
        {
            return self.set_mode(path, mode);
        }
        let attempt = self.change_rights_somehow(path);
        if matches!(attempt, Err(Hindrance::Unknown)) {
            self.doubt_mode(path);
        }
        attempt
    }

    /// Only a failure is sure: the new owner may not exist, and what lies below may be somebody else's.
    fn change_rights_somehow(&mut self, path: &str) -> Attempt {
        match self.ownership(path) {
            Ok(()) | Err(Hindrance::Unknown) => self.leave_unknown(&[Doubt::Rights], path),
            Err(hindrance) => Err(hindrance),
        }
    }

    /// Where the last operand is a folder, the new name lies in it.
    fn name_within(&self, path: &str, source: &str) -> String {
        if self.files().is_folder(path) {
            return paths::join(path, paths::file_name(source.trim_end_matches('/')));
        }
        path.to_owned()
    }

    fn ln(&mut self, call: &Invocation, text: &str, path: &str) -> Attempt {
        let is_link = self
            .look_at_entry(path)
            .is_ok_and(|node| matches!(node.kind, NodeKind::Link(_)));
        let path = if call.has('n') && is_link {
            path.to_owned()
        } else {
            self.name_within(path, text)
        };
        match self.look_at_entry(&path) {
            Ok(node) if node.is_folder() || !call.has('f') => Err(Hindrance::Fails),
            Err(Hindrance::Unknown) => self.leave_unknown(&EVERY_DOUBT, &path),
            _ => self.put_name(&path, NodeKind::Link(text.into()), LINK_MODE),
        }
    }

    /// Only the copy of a file to a new name is followed.
    fn cp(&mut self, call: &Invocation, source: &str, path: &str) -> Attempt {
        let path = self.name_within(path, source);
        let source = self.path_of(source);
        let is_plain = call.letters.is_empty()
            && !self.has_set_umask
            && !path.ends_with('/')
            && !self.disk.doubts(Doubt::Rewritten, &source)
            && !self.disk.doubts(Doubt::Rights, &source)
            && self.read_file(&source).is_ok()
            && matches!(self.look_at_entry(&path), Err(Hindrance::Fails));
        match self.look(&source).cloned() {
            Ok(
                node @ Node {
                    kind: NodeKind::File(_),
                    ..
                },
            ) if is_plain => {
                let mode = node.rights().mode & !USUAL_UMASK;
                self.put_name(&path, node.kind, mode)
            }
            _ => self.leave_unknown(&EVERY_DOUBT, &path),
        }
    }
}
