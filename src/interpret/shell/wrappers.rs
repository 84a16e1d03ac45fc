//! Programs that only start another: `env`, and the catalog's starters, such as `gosu` and `tini`.

use std::rc::Rc;

use super::disk::Doubt;
use super::effects::ACCOUNT_FILES;
use super::exec::ExecCaller;
use super::interpreter::{Shell, ShellFlow, Tail};
use super::options::take_option;
use super::values::{is_known, unknown};
use crate::catalog::Starter;
use crate::gap::GapKind;
use crate::tree::User;

const ENV_FAILED: u8 = 125;
const NOBODY: u32 = 65534;
const ENV_OPTIONS_WITH_VALUE: [&str; 6] =
    ["-S", "--split-string", "-u", "--unset", "-C", "--chdir"];

fn names_user(starter: &Starter, option: &str) -> bool {
    starter.user_options.iter().any(|listed| listed == option)
}

fn names_groups(starter: &Starter, option: &str) -> bool {
    starter.group_options.iter().any(|listed| listed == option)
}

fn takes_value(starter: &Starter, option: &str) -> bool {
    names_user(starter, option)
        || names_groups(starter, option)
        || starter.valued.iter().any(|listed| listed == option)
}

impl Shell<'_> {
    pub fn run_starter(
        &mut self,
        starter: &Starter,
        mut words: &[String],
        tail: Tail,
    ) -> ShellFlow {
        let mut user = None;
        let mut groups = Vec::new();
        while let Some(option) = take_option(&mut words, |name| takes_value(starter, name)) {
            if names_user(starter, option.name) {
                user = option.value;
            } else if names_groups(starter, option.name) {
                groups.extend(option.value.unwrap_or_default().split(','));
            }
        }
        if user.is_none() && starter.user_operand {
            user = words.first().map(String::as_str);
        }
        if let Some(name) = user {
            self.switch_user(name);
            if !starter.group_options.is_empty() {
                self.join_groups(&groups);
            }
        }
        if starter.sets_home {
            let home = self.state.user.as_ref().map_or("/root", |user| &user.home);
            self.state.export("HOME", home.to_owned());
        }
        let command = words.get(starter.operands..).unwrap_or_default();
        self.exec(command, ExecCaller::Shell, tail)
    }

    fn switch_user(&mut self, name: &str) {
        let mut account = self.files().account(name).unwrap_or_else(|_| {
            Some(User {
                name: name.to_owned(),
                id: NOBODY,
                groups: Vec::new(),
                home: unknown(),
                opened: vec!["/".to_owned()],
            })
        });
        // The script may have made or changed the account, and then its rights are not known.
        if let Some(user) = &mut account
            && ACCOUNT_FILES
                .iter()
                .any(|file| self.disk.doubts(Doubt::Rewritten, file))
        {
            user.opened = vec!["/".to_owned()];
        }
        self.state.user = account.map(Rc::new);
    }

    /// Where no group is named, the process keeps root's.
    fn join_groups(&mut self, names: &[&str]) {
        let Some(mut user) = self.state.user.as_deref().cloned() else {
            return;
        };
        for name in if names.is_empty() { &["0"] } else { names } {
            match self.files().account(&format!("{}:{name}", user.id)) {
                Ok(Some(member)) => user.groups.extend(member.groups),
                _ => user.opened = vec!["/".to_owned()],
            }
        }
        self.state.user = Some(Rc::new(user));
    }

    /// For a program that starts another in a way that is not followed.
    fn starts_unknown(&mut self, words: &[String]) -> ShellFlow {
        self.gap(GapKind::UnknownProgram, Some(&unknown()));
        self.note_free_hand(words);
        self.ran_unknown();
        Ok(())
    }

    pub fn env(&mut self, mut words: &[String], tail: Tail) -> ShellFlow {
        while let Some(option) =
            take_option(&mut words, |name| ENV_OPTIONS_WITH_VALUE.contains(&name))
        {
            match (option.name, option.value) {
                ("-S" | "--split-string", Some(line))
                    if !line.contains(['"', '\'', '\\', '$', '#']) =>
                {
                    let mut split: Vec<_> = line.split_whitespace().map(str::to_owned).collect();
                    split.extend_from_slice(words);
                    return self.step(|shell| shell.env(&split, tail));
                }
                ("-i" | "-" | "--ignore-environment", _) => self.state.variables.clear(),
                ("-u" | "--unset", Some(name)) if is_known(name) => {
                    self.state.variables.remove(name);
                }
                ("-C" | "--chdir", Some(folder)) => {
                    self.change_folder_physically(Some(folder));
                    if self.state.has_failed() {
                        self.state.status = Some(ENV_FAILED);
                        return Ok(());
                    }
                }
                ("--", _) => break,
                _ => return self.starts_unknown(words),
            }
        }
        for (index, word) in words.iter().enumerate() {
            match word.split_once('=') {
                Some((name, value)) => self.state.export(name, value.to_owned()),
                None => return self.exec(&words[index..], ExecCaller::Shell, tail),
            }
        }
        // Without a command, it prints the environment.
        self.ran_unknown();
        Ok(())
    }
}
