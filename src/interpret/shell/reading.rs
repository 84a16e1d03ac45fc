//! The built-ins that read into variables: `read`, `mapfile` and `getopts`.

use super::arithmetic::plain_number;
use super::interpreter::Shell;
use super::options::operands;
use super::state::MOST_FIELDS;
use super::values::{ShellValue, is_known, unknown};

/// Takes the first field and its delimiter off `line`, which starts with no blank of IFS.
fn take_field<'l>(line: &mut &'l str, separators: &str) -> &'l str {
    let is_blank = |c: char| c.is_ascii_whitespace() && separators.contains(c);
    let is_separator = |c: char| separators.contains(c);
    let (field, rest) = line.split_at(line.find(is_separator).unwrap_or(line.len()));
    let rest = rest.trim_start_matches(is_blank);
    let rest = rest.strip_prefix(is_separator).unwrap_or(rest);
    *line = rest.trim_start_matches(is_blank);
    field
}

/// Splits a line into at most `count` fields, of which the last takes all the rest.
fn split_line(line: &str, separators: &str, count: usize) -> Vec<String> {
    let mut rest = line.trim_matches(|c: char| c.is_ascii_whitespace() && separators.contains(c));
    let mut fields = Vec::new();
    while !rest.is_empty() {
        let whole = rest;
        let field = take_field(&mut rest, separators);
        if fields.len() + 1 == count && !rest.is_empty() {
            fields.push(whole.to_owned());
            break;
        }
        fields.push(field.to_owned());
    }
    fields
}

impl Shell<'_> {
    pub fn read(&mut self, arguments: &[String]) {
        if self.read_exactly(arguments).is_none() {
            self.forget_operands(arguments);
            self.forget("REPLY");
        }
    }

    fn read_exactly(&mut self, mut names: &[String]) -> Option<()> {
        let input = self.state.input.take()?;
        let mut letters = String::new();
        while let Some(option) = names.first().and_then(|word| word.strip_prefix('-')) {
            letters += option;
            names = &names[1..];
        }
        let allowed = if self.state.is_bash() { "ra" } else { "r" };
        let (line, rest) = input.split_once('\n').unwrap_or((&input, ""));
        let separators = self.separators();
        if !letters.chars().all(|letter| allowed.contains(letter))
            || (line.contains('\\') && !letters.contains('r'))
            || !is_known(&separators)
        {
            return None;
        }
        match names {
            [] => return None,
            [name] if letters.ends_with('a') => {
                let fields = split_line(line, &separators, usize::MAX);
                self.store_value(name, ShellValue::list(fields));
            }
            _ if letters.contains('a') => return None,
            _ => {
                let mut fields = split_line(line, &separators, names.len()).into_iter();
                for name in names {
                    self.store_named(name, fields.next().unwrap_or_default());
                }
            }
        }
        // A line without its end is read, but counts as the end of the input.
        self.state.status = Some(u8::from(!input.contains('\n')));
        self.state.input = Some(rest.to_owned());
        self.state.feeds_loop |= self.state.loops > 0;
        Some(())
    }

    pub fn mapfile(&mut self, arguments: &[String]) {
        if let [option, name] = arguments
            && option == "-t"
            && let Some(input) = self.state.input.clone()
            && input.lines().count() < MOST_FIELDS
        {
            let lines = input.split_terminator('\n').map(str::to_owned);
            self.state.input = Some(String::new());
            return self.store_value(name, ShellValue::list(lines.collect()));
        }
        self.forget_operands(arguments);
        self.forget("MAPFILE");
    }

    pub fn getopts(&mut self, arguments: &[String]) {
        if self.next_option(arguments).is_none() {
            self.forget_operands(arguments.get(1..2).unwrap_or_default());
            self.forget("OPTARG");
            self.forget("OPTIND");
        }
    }

    /// Follows options that are listed, and that stand in a word of their own.
    fn next_option(&mut self, arguments: &[String]) -> Option<()> {
        let [listed, name] = arguments else {
            return None;
        };
        let start = usize::try_from(plain_number(self.value_of("OPTIND").first()?)?).ok()?;
        let words = self.state.arguments.clone();
        if start > words.len() + 1
            || !is_known(listed)
            || !words.iter().take(start + 1).all(|word| is_known(word))
        {
            return None;
        }
        let word = words.get(start.checked_sub(1)?);
        let Some(letter) = word.and_then(|word| word.strip_prefix('-')) else {
            self.store(name, "?".to_owned());
            self.forget("OPTARG");
            self.state.status = Some(1);
            return Some(());
        };
        if letter.len() != 1 || letter == ":" || letter == "-" {
            return None;
        }
        let (_, after) = listed.split_once(letter)?;
        let takes_value = after.starts_with(':');
        let value = if takes_value {
            words.get(start)?.clone()
        } else {
            unknown()
        };
        self.store("OPTARG", value);
        self.store(name, letter.to_owned());
        self.store("OPTIND", (start + 1 + usize::from(takes_value)).to_string());
        Some(())
    }

    /// For a built-in that reads something unknown into the variables which its words name.
    fn forget_operands(&mut self, arguments: &[String]) {
        for word in operands(arguments) {
            self.forget(word.split('[').next().unwrap_or(word));
        }
        self.state.input = None;
        self.state.status = None;
    }
}
