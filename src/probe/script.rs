//! Writes what `inside/agent.c` and `inside/supervisor.c` read: words that each end in NUL.

use std::fmt::Display;
use std::ops::Range;

use super::protocol::{CheckId, Operand, Operation};
use crate::catalog::{Argument, CallStep, Returns};
use crate::loader::Mode;
use crate::text::encode;

#[derive(Clone, Default)]
pub struct Script(pub Vec<u8>);

#[derive(Clone, Copy)]
pub enum Purpose {
    /// It prepares a check, which cannot be made without it.
    Means,
    Check,
    /// A check after which the script goes on, whatever comes of it.
    CheckInPlace,
}

impl Script {
    pub fn word(&mut self, word: impl Display) -> &mut Self {
        self.0.extend(encode(&word.to_string()).into_iter().filter(|byte| *byte != 0).chain([0]));
        self
    }

    pub fn words<T: Display>(&mut self, words: &[T]) -> &mut Self {
        words.iter().fold(self.word(words.len()), |script, word| script.word(word))
    }

    /// Runs `inner` as the check `id`, in a child process.
    pub fn isolate(&mut self, id: CheckId, seconds: u32, inner: &Self) {
        self.word(Operation::Isolate).word(id).word(seconds).word(inner.0.len()).0.extend(&inner.0);
    }

    /// What follows belongs to the check `id`.
    pub fn begin(&mut self, id: CheckId) -> &mut Self {
        self.word(Operation::Begin).word(id)
    }

    /// The means are loaded, so whatever goes wrong from here on is the check's own.
    pub fn ready(&mut self) {
        self.word(Operation::Ready);
    }

    pub fn pass(&mut self) -> &mut Self {
        self.word(Operation::Pass)
    }

    /// Opens the first of `names` that loads, as the file `caller` would; an empty one is the program.
    pub fn load(&mut self, purpose: Purpose, caller: &str, mode: Mode, names: &[String]) {
        let flags = if mode.lazy { 1 } else { 2 } | if mode.global { 0x100 } else { 0 };
        let operation = match purpose {
            Purpose::Means => Operation::LoadMeans,
            Purpose::Check => Operation::LoadCheck,
            Purpose::CheckInPlace => Operation::LoadInPlace,
        };
        self.word(operation).word(caller).word(flags).words(names);
    }

    /// Asks which file answers to `name`.
    pub fn which(&mut self, name: &str) {
        self.word(Operation::Which).word(name);
    }

    /// Looks functions up in this loaded library.
    pub fn use_library(&mut self, path: &str) {
        self.word(Operation::UseLibrary).word(path);
    }

    /// Looks functions up in the GPU driver too.
    pub fn use_driver(&mut self, name: &str) {
        self.word(Operation::UseDriver).word(name);
    }

    pub fn calls<'a>(&mut self, steps: impl Iterator<Item = &'a CallStep>) {
        let mut variables: Vec<&str> = Vec::new();
        let mut slot = |name: &'a str| {
            variables.extend((!variables.contains(&name)).then_some(name));
            variables.iter().position(|known| *known == name).unwrap_or(0)
        };
        for step in steps {
            let mut encode = |argument: &'a Argument| match argument {
                Argument::Number(number) => format!("{}{number}", Operand::Number),
                Argument::Value(name) => format!("{}{}", Operand::Value, slot(name)),
                Argument::Address(name) => format!("{}{}", Operand::Address, slot(name)),
                Argument::Text(text) => format!("{}{text}", Operand::Text),
                Argument::File(path, Range { start, end }) => {
                    format!("{}{start} {} {path}", Operand::File, end - start)
                }
                Argument::Floats(values) => {
                    format!(
                        "{}{}",
                        Operand::Bytes,
                        hex::encode(values.iter().flat_map(|v| v.to_ne_bytes()).collect::<Vec<_>>())
                    )
                }
            };
            match step {
                CallStep::Call { names, arguments, result } => {
                    let arguments: Vec<String> = arguments.iter().map(encode).collect();
                    self.word(Operation::Call).word(u8::from(*result == Returns::Zero)).words(names).words(&arguments);
                }
                CallStep::Set(name, value) => {
                    let value = encode(value);
                    self.word(Operation::Set).word(slot(name)).word(value);
                }
                CallStep::Show(names) => {
                    for name in names {
                        self.word(Operation::Show).word(slot(name)).word(1);
                    }
                }
                CallStep::Expect(name, values) => {
                    self.word(Operation::Show).word(slot(name)).word(values.len());
                }
            }
        }
    }
}
