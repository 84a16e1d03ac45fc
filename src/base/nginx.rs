//! The syntax of nginx's configuration, as far as modules can be named in it.

use std::iter::Peekable;
use std::str::Chars;

/// What comes before a file's first block.
#[derive(Default)]
pub struct Head {
    /// Those with one argument.
    pub directives: Vec<Directive>,
    pub ends_at_block: bool,
}

pub struct Directive {
    pub name: String,
    pub argument: String,
}

pub fn head(text: &str) -> Head {
    let mut head = Head::default();
    let mut words = Vec::new();
    let mut rest = text.chars().peekable();
    while let Some(next) = rest.next() {
        match next {
            '{' => {
                head.ends_at_block = true;
                break;
            }
            ';' => {
                if let Ok([name, argument]) = <[String; 2]>::try_from(std::mem::take(&mut words)) {
                    head.directives.push(Directive { name, argument });
                }
            }
            '#' => while rest.next_if(|next| *next != '\n').is_some() {},
            '"' | '\'' => words.push(quoted_word(next, &mut rest)),
            _ if next.is_whitespace() => {}
            _ => words.push(bare_word(next, &mut rest)),
        }
    }
    head
}

fn quoted_word(quote: char, rest: &mut Peekable<Chars>) -> String {
    let mut word = String::new();
    while let Some(next) = rest.next() {
        match next {
            '\\' => word.extend(rest.next()),
            _ if next == quote => break,
            _ => word.push(next),
        }
    }
    word
}

fn bare_word(first: char, rest: &mut Peekable<Chars>) -> String {
    let mut word = String::from(first);
    while let Some(next) = rest.next_if(|next| !next.is_whitespace() && !";{".contains(*next)) {
        word.push(next);
    }
    word
}
