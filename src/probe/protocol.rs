//! The vocabulary that the probe shares with what runs inside the target. `inside/protocol.h` is its C side.

use std::fmt;
use std::num::ParseIntError;
use std::str::FromStr;

/// A check's place in the plan. A process goes by the id of its first check.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct CheckId(pub usize);

impl fmt::Display for CheckId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl FromStr for CheckId {
    type Err = ParseIntError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        text.parse().map(Self)
    }
}

/// Declares an enum whose variants travel as one character each.
macro_rules! letters {
    ($(#[$doc:meta])* $name:ident { $($(#[$variant_doc:meta])* $variant:ident = $letter:literal,)+ }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum $name {
            $($(#[$variant_doc])* $variant,)+
        }

        impl $name {
            const LETTERS: &[(Self, char)] = &[$((Self::$variant, $letter)),+];
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                let (_, letter) = Self::LETTERS[*self as usize];
                letter.fmt(f)
            }
        }
    };
}

letters! {
    /// What the supervisor, the agent or the importer reports of a check, with up to two fields.
    Record {
        /// The check has started.
        Began = 'B',
        /// What the check stands on is loaded, so whatever goes wrong from here on is its own.
        Ready = 'A',
        /// The start, the import, the load or the calls succeeded.
        Passed = 'P',
        /// The loader refused what is being checked. Holds its error.
        LoadFailed = 'F',
        /// The loader refused what the check stands on. Holds its error.
        MeansFailed = 'N',
        /// An import, or a script's load, raised without a word from the loader. Holds the exception, and what the
        /// importer blames.
        ImportRaised = 'O',
        /// The check cannot be made. Holds the reason.
        Impossible = 'S',
        /// Holds a library's name, and the file that answers to it.
        Resolved = 'W',
        /// The GPU driver does not load. Holds the loader's error.
        DriverMissing = 'G',
        /// Holds a function that is not there to be called.
        NotExported = 'U',
        /// A function that must return 0 did not. Holds its result and its name.
        CallFailed = 'C',
        /// Holds the result of a function that may return anything, and its name.
        Returned = 'R',
        /// Holds 32 bits of a variable.
        Value = 'V',
        /// The process could not be started. Holds the `errno`.
        ExecFailed = 'E',
        /// The program was not started, because its file capabilities would keep the agent out.
        HasCapabilities = 'K',
        /// The process is killed for taking too long.
        TimedOut = 'T',
        /// Holds the wait status of the process.
        Exited = 'X',
        /// The supervisor has reached the end of its plan.
        Finished = 'Z',
    }
}

letters! {
    /// One step of the agent's script. The words that it takes follow it.
    Operation {
        /// Runs part of the script in a child. Takes the check, its seconds and the part's size in bytes.
        Isolate = 'i',
        /// The same for a check that uses the GPU driver, whose name it takes first. If the driver is loaded already,
        /// the check is left for a process of its own.
        IsolateGpu = 'g',
        /// Takes the check that the following records belong to.
        Begin = 'b',
        /// Reports [`Record::Ready`].
        Ready = 'r',
        /// Reports [`Record::Passed`].
        Pass = 'p',
        /// Loads what a check stands on, or ends the process. Takes the caller, the flags and the names to try.
        LoadMeans = 'm',
        /// The same for the load that is being checked.
        LoadCheck = 'l',
        /// The same, but the script goes on whatever comes of it.
        LoadInPlace = 'k',
        /// Takes a name, and reports the loaded file that answers to it.
        Which = 'w',
        /// Takes the path of a loaded library, in which functions are then looked up.
        UseLibrary = 'u',
        /// Takes the name of the GPU driver and loads it; functions are then looked up there too.
        UseDriver = 'd',
        /// Takes whether the result must be 0, the function's alternative names, and the operands.
        Call = 'c',
        /// Takes a slot and an operand to store in it.
        Set = 's',
        /// Takes a slot and how many 32-bit values of it to report.
        Show = 'v',
    }
}

letters! {
    /// Starts a word that is a function's argument, and says what the rest of the word stands for.
    Operand {
        /// A decimal number.
        Number = 'n',
        /// What the slot with this number holds.
        Value = 'v',
        /// The address of the slot with this number.
        Address = '&',
        /// The address of this text.
        Text = 't',
        /// The address of these bytes, which are given in hex.
        Bytes = 'x',
        /// The address of a part of a file: its offset, its size and the path, with a space between each.
        File = 'f',
    }
}

impl Record {
    pub fn parse(text: &str) -> Option<Self> {
        let wanted: char = text.parse().ok()?;
        Self::LETTERS
            .iter()
            .find(|(_, letter)| *letter == wanted)
            .map(|(record, _)| *record)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// As `RECORDTIMEDOUT=T`.
    fn as_constants(prefix: &str, letters: &[(impl fmt::Debug, char)]) -> Vec<String> {
        letters
            .iter()
            .map(|(name, letter)| {
                format!("{prefix}{}={letter}", format!("{name:?}").to_uppercase())
            })
            .collect()
    }

    fn constants(source: &str, prefix: &str) -> Vec<String> {
        let lines = source
            .lines()
            .map(str::trim)
            .filter(|line| line.starts_with(&format!("{prefix}_")));
        lines
            .map(|line| line.replace(['_', ' ', ',', '\'', '"'], ""))
            .collect()
    }

    #[test]
    fn the_c_and_python_sides_use_the_same_letters() {
        let header = include_str!("inside/protocol.h");
        let records = as_constants("RECORD", Record::LETTERS);
        assert_eq!(constants(header, "RECORD"), records);
        assert_eq!(
            constants(header, "OPERATION"),
            as_constants("OPERATION", Operation::LETTERS)
        );
        assert_eq!(
            constants(header, "OPERAND"),
            as_constants("OPERAND", Operand::LETTERS)
        );
        let python = constants(include_str!("inside/importer.py"), "RECORD");
        assert!(
            python.len() == 4 && python.iter().all(|constant| records.contains(constant)),
            "{python:?}"
        );
    }

    #[test]
    fn each_record_is_read_back_as_itself() {
        for (record, _) in Record::LETTERS {
            assert_eq!(Record::parse(&record.to_string()), Some(*record));
        }
        assert_eq!(Record::parse("PASS"), None);
    }
}
