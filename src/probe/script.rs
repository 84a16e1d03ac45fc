//! Writes what `inside/agent.c` and `inside/supervisor.c` read: words that each end in NUL.

use std::fmt::Display;
use std::ops::Range;

use super::protocol::{CheckId, Operand, Operation};
use crate::base::text::encode;
use crate::catalog::{Argument, CallStep, Returns};
use crate::loader::Mode;

#[derive(Clone, Default)]
pub struct ProbeScript {
    bytes: Vec<u8>,
}

#[derive(Clone, Copy)]
pub enum LoadPurpose {
    /// It prepares a check, which cannot be made without it.
    Means,
    Check,
    /// A check after which the script goes on, whatever comes of it.
    CheckInPlace,
}

/// A process for the supervisor to start.
#[derive(Clone)]
pub struct SupervisedProcess {
    pub id: CheckId,
    pub seconds_to_start: u32,
    pub seconds_in_all: u32,
    pub preloads_agent: bool,
    /// It is started only if the last process that is no repeat has left checks for processes of their own.
    pub is_repeat: bool,
    pub folder: String,
    pub arguments: Vec<String>,
    pub variables: Vec<String>,
}

impl SupervisedProcess {
    /// The same start or import, followed by the one check `id`, which is made without a fork.
    pub fn repeated_for(&self, id: CheckId) -> Self {
        let mut repeat = Self {
            id,
            is_repeat: true,
            ..self.clone()
        };
        repeat.seconds_in_all = self.seconds_to_start.saturating_mul(2);
        repeat.variables.push(format!("LAYOUTLINT_ONLY={id}"));
        repeat
    }
}

impl ProbeScript {
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    pub fn append(&mut self, other: &Self) {
        self.bytes.extend(&other.bytes);
    }

    pub fn process(&mut self, process: &SupervisedProcess) {
        self.word(process.id)
            .word(process.seconds_to_start)
            .word(process.seconds_in_all);
        self.word(u8::from(process.preloads_agent))
            .word(u8::from(process.is_repeat));
        self.word(&process.folder)
            .words(&process.arguments)
            .words(&process.variables);
    }

    pub fn word(&mut self, word: impl Display) -> &mut Self {
        self.bytes.extend(
            encode(&word.to_string())
                .into_iter()
                .filter(|byte| *byte != 0)
                .chain([0]),
        );
        self
    }

    pub fn words<T: Display>(&mut self, words: &[T]) -> &mut Self {
        words
            .iter()
            .fold(self.word(words.len()), |script, word| script.word(word))
    }

    /// Runs `inner` as the check `id`, in a child process.
    pub fn isolate(&mut self, id: CheckId, seconds: u32, inner: &Self) {
        self.word(Operation::Isolate)
            .word(id)
            .word(seconds)
            .word(inner.bytes.len())
            .append(inner);
    }

    /// The same for a check that uses the GPU driver, the library `driver`.
    pub fn isolate_gpu(&mut self, driver: &str, id: CheckId, seconds: u32, inner: &Self) {
        self.word(Operation::IsolateGpu)
            .word(driver)
            .word(id)
            .word(seconds)
            .word(inner.bytes.len())
            .append(inner);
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
    pub fn load(&mut self, purpose: LoadPurpose, caller: &str, mode: Mode, names: &[String]) {
        const RTLD_LAZY: u32 = 1;
        const RTLD_NOW: u32 = 2;
        const RTLD_GLOBAL: u32 = 0x100;
        let mut flags = if mode.lazy { RTLD_LAZY } else { RTLD_NOW };
        if mode.global {
            flags |= RTLD_GLOBAL;
        }
        let operation = match purpose {
            LoadPurpose::Means => Operation::LoadMeans,
            LoadPurpose::Check => Operation::LoadCheck,
            LoadPurpose::CheckInPlace => Operation::LoadInPlace,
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
        let mut slots = Slots::default();
        for step in steps {
            match step {
                CallStep::Call {
                    names,
                    arguments,
                    result,
                } => {
                    let arguments: Vec<String> = arguments
                        .iter()
                        .map(|argument| slots.operand(argument))
                        .collect();
                    self.word(Operation::Call)
                        .word(u8::from(*result == Returns::Zero))
                        .words(names)
                        .words(&arguments);
                }
                CallStep::Set(name, value) => {
                    let value = slots.operand(value);
                    self.word(Operation::Set).word(slots.of(name)).word(value);
                }
                CallStep::Show(names) => {
                    for name in names {
                        self.word(Operation::Show).word(slots.of(name)).word(1);
                    }
                }
                CallStep::Expect(name, values) => {
                    self.word(Operation::Show)
                        .word(slots.of(name))
                        .word(values.len());
                }
            }
        }
    }
}

/// The variables of a check's calls. The agent knows each by its number.
#[derive(Default)]
struct Slots<'a> {
    names: indexmap::IndexSet<&'a str>,
}

impl<'a> Slots<'a> {
    fn of(&mut self, name: &'a str) -> usize {
        let (slot, _) = self.names.insert_full(name);
        slot
    }

    /// The word that stands for `argument`.
    fn operand(&mut self, argument: &'a Argument) -> String {
        match argument {
            Argument::Number(number) => format!("{}{number}", Operand::Number),
            Argument::Value(name) => format!("{}{}", Operand::Value, self.of(name)),
            Argument::Address(name) => format!("{}{}", Operand::Address, self.of(name)),
            Argument::Text(text) => format!("{}{text}", Operand::Text),
            Argument::File(path, Range { start, end }) => {
                format!("{}{start} {} {path}", Operand::File, end - start)
            }
            Argument::Floats(values) => {
                let bytes: Vec<u8> = values
                    .iter()
                    .flat_map(|value| value.to_ne_bytes())
                    .collect();
                format!("{}{}", Operand::Bytes, hex::encode(bytes))
            }
        }
    }
}
