//! Reads a command line as `getopt` does.

use crate::catalog::OptionSyntax;

/// An option by its letter. The value is empty if it takes none.
#[derive(Debug, PartialEq, Eq)]
pub struct Given<'a> {
    pub letter: char,
    pub value: &'a str,
}

/// The options before the first operand. Long ones that the catalog does not list are passed over.
pub fn parse<'a>(syntax: &OptionSyntax, arguments: &'a [String]) -> Vec<Given<'a>> {
    let mut given = Vec::new();
    let mut words = arguments.iter().map(String::as_str);
    while let Some(word) = words.next() {
        if word == "--" || word == "-" || !word.starts_with('-') {
            break;
        }
        if let Some(long) = word.strip_prefix("--") {
            given.extend(long_option(syntax, long, &mut words));
            continue;
        }
        for (at, letter) in word.char_indices().skip(1) {
            if !syntax.with_value.contains(letter) {
                given.push(Given { letter, value: "" });
                continue;
            }
            let value = match &word[at + letter.len_utf8()..] {
                "" => words.next().unwrap_or_default(),
                attached => attached,
            };
            given.push(Given { letter, value });
            break;
        }
    }
    given
}

fn long_option<'a>(
    syntax: &OptionSyntax,
    word: &'a str,
    rest: &mut impl Iterator<Item = &'a str>,
) -> Option<Given<'a>> {
    let name = word.split('=').next()?;
    let letter = *syntax.long.get(name)?;
    let value = match word.split_once('=') {
        Some((_, value)) => value,
        None if syntax.with_value.contains(letter) => rest.next()?,
        None => "",
    };
    Some(Given { letter, value })
}

/// The value that the option is given last.
pub fn last<'a>(options: &[Given<'a>], letter: char) -> Option<&'a str> {
    let option = options.iter().rfind(|option| option.letter == letter)?;
    Some(option.value)
}
