//! Tells a command's options from its operands.

pub fn operands(arguments: &[String]) -> impl Iterator<Item = &str> + Clone {
    arguments
        .iter()
        .map(String::as_str)
        .filter(|word| !word.starts_with('-'))
}

/// Whether one of the options before the first operand has this letter.
pub fn has_option(arguments: &[String], letter: char) -> bool {
    let mut options = arguments.iter().take_while(|word| word.starts_with('-'));
    options.any(|word| word.contains(letter))
}

pub struct CommandOption<'w> {
    pub name: &'w str,
    pub value: Option<&'w str>,
}

/// Takes `-x`, `-x VALUE`, `-xVALUE` or `--name=VALUE` off the start of `words`.
pub fn take_option<'w>(
    words: &mut &'w [String],
    takes_value: impl Fn(&str) -> bool,
) -> Option<CommandOption<'w>> {
    let (word, rest) = words.split_first()?;
    if !word.starts_with('-') {
        return None;
    }
    *words = rest;
    let mut option = CommandOption {
        name: word,
        value: None,
    };
    if takes_value(word)
        && let Some(value) = words.split_off_first()
    {
        option.value = Some(value);
    } else if let Some((letter, value)) = word.split_at_checked(2)
        && takes_value(letter)
    {
        option.name = letter;
        option.value = Some(value);
    } else if let Some((name, value)) = word.split_once('=') {
        option.name = name;
        option.value = Some(value);
    }
    Some(option)
}
