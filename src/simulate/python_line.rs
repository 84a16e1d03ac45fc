//! Reads a Python's own command line.

use super::entry::Main;
use crate::interpret::shell::UNKNOWN;

/// A Python's command line.
pub struct CommandLine<'a> {
    /// The letters of the options that take no value.
    pub flags: String,
    pub main: Main,
    /// Those of the module or file.
    pub arguments: &'a [String],
}

/// `None` where it runs its standard input, or a word that matters is not known.
pub fn read_command_line(words: &[String]) -> Option<CommandLine<'_>> {
    let mut flags = String::new();
    let mut rest = words.iter();
    let main = loop {
        let word = rest.next()?;
        if word.contains(UNKNOWN) || word == "-" {
            return None;
        }
        if word == "--check-hash-based-pycs" {
            rest.next()?;
        }
        if word.starts_with("--") {
            continue;
        }
        let Some(letters) = word.strip_prefix('-') else {
            break Main::File(word.clone());
        };
        // These options take a value: the rest of their word, or else the next word.
        let (plain, valued) =
            letters.split_at(letters.find(['m', 'c', 'W', 'X']).unwrap_or(letters.len()));
        flags.push_str(plain);
        let Some((option, attached)) = valued.split_at_checked(1) else {
            continue;
        };
        let value = if attached.is_empty() {
            rest.next()?
        } else {
            attached
        };
        match option {
            "m" | "c" if value.contains(UNKNOWN) => return None,
            "m" => break Main::Module(value.to_owned()),
            "c" => break Main::Code(value.to_owned()),
            _ => {}
        }
    };
    Some(CommandLine {
        flags,
        main,
        arguments: rest.as_slice(),
    })
}
