//! Programs that only start another: `env`, and the catalog's starters, such as `gosu` and `tini`.

use std::rc::Rc;

use super::exec::ExecCaller;
use super::interpreter::{Shell, ShellFlow, Tail};
use super::options::take_option;
use super::state::unknown;
use crate::catalog::Starter;
use crate::tree::User;

const NOBODY: u32 = 65534;
const ENV_OPTIONS_WITH_VALUE: [&str; 6] =
    ["-S", "--split-string", "-u", "--unset", "-C", "--chdir"];

fn names_user(starter: &Starter, option: &str) -> bool {
    starter.user_options.iter().any(|listed| listed == option)
}

fn takes_value(starter: &Starter, option: &str) -> bool {
    names_user(starter, option) || starter.valued.iter().any(|listed| listed == option)
}

impl Shell<'_> {
    pub fn run_starter(
        &mut self,
        starter: &Starter,
        mut words: &[String],
        tail: Tail,
    ) -> ShellFlow {
        let mut user = None;
        while let Some(option) = take_option(&mut words, |name| takes_value(starter, name)) {
            if names_user(starter, option.name) {
                user = option.value;
            }
        }
        if user.is_none() && starter.user_operand {
            user = words.first().map(String::as_str);
        }
        if let Some(name) = user {
            self.switch_user(name);
        }
        if starter.sets_home {
            let home = self.state.user.as_ref().map_or("/root", |user| &user.home);
            self.state.export("HOME", home.to_owned());
        }
        let command = words.get(starter.operands..).unwrap_or_default();
        self.exec(command, ExecCaller::Shell, tail)
    }

    fn switch_user(&mut self, name: &str) {
        if let Ok(account) = self.files().account(name) {
            self.state.user = account.map(Rc::new);
            return;
        }
        // The script may have made the account, and then its rights are not known.
        self.assume_open("/");
        self.state.user = Some(Rc::new(User {
            name: name.to_owned(),
            id: NOBODY,
            groups: Vec::new(),
            home: unknown(),
            opened: Vec::new(),
        }));
    }

    pub fn env(&mut self, mut words: &[String], tail: Tail) -> ShellFlow {
        while let Some(option) =
            take_option(&mut words, |name| ENV_OPTIONS_WITH_VALUE.contains(&name))
        {
            match (option.name, option.value) {
                ("-S" | "--split-string", Some(line)) => {
                    let mut split: Vec<_> = line.split_whitespace().map(str::to_owned).collect();
                    split.extend_from_slice(words);
                    return self.step(|shell| shell.env(&split, tail));
                }
                ("-i" | "-" | "--ignore-environment", _) => self.state.variables.clear(),
                ("-u" | "--unset", Some(name)) => {
                    self.state.variables.remove(name);
                }
                ("-C" | "--chdir", Some(folder)) => self.change_folder_physically(Some(folder)),
                _ => {}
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
