//! Expands words: quotes, substitutions and globs.

use brush_parser::ast::IoHereDocument;
use std::sync::LazyLock;

use brush_parser::ParserOptions;
use brush_parser::word::{self, TildeExpr, WordPiece, WordPieceWithSource};
use regex_lite::Regex;

use super::arithmetic::number_text;
use super::fields::{Field, WordFields};
use super::interpreter::{Shell, Tail};
use super::modes::{Dialect, Setting};
use super::printing::unescape;
use super::state::{MOST_FIELDS, bounded};
use super::values::{ANY_WORDS, as_one_word, is_known, unknown};
use super::{UNKNOWN, braces, parse};
use crate::base::glob::Glob;
use crate::base::paths;

/// `${!name}`, `${name[0]}`, `${name^}` and `${name,}`.
static ONLY_IN_BASH: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r"^\$\{(!\w|#?\w+\[|\w+[\^,])").ok());
/// `${name/old/new}` and `${name:offset}`.
static NOT_IN_DASH: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r"^\$\{(\w+|[@*])(/|:[^-=?+])").ok());
/// A `Glob` matches nothing beyond this.
const LONGEST_PATTERN: usize = 4096;
const CLASSES: [(&str, &str); 6] = [
    ("[:digit:]", "0-9"),
    ("[:lower:]", "a-z"),
    ("[:upper:]", "A-Z"),
    ("[:alpha:]", "a-zA-Z"),
    ("[:alnum:]", "a-zA-Z0-9"),
    ("[:space:]", " \t-\r"),
];

fn is_bad_substitution(source: &str, dialect: Dialect) -> bool {
    let forms = match dialect {
        Dialect::Dash => &[&*ONLY_IN_BASH, &*NOT_IN_DASH][..],
        Dialect::BusyBox => &[&*ONLY_IN_BASH],
        Dialect::Bash | Dialect::Other => &[],
    };
    forms
        .iter()
        .copied()
        .flatten()
        .any(|form| form.is_match(source))
}

/// A substitution up to its operator. What follows may be a secret.
fn bashism_in(source: &str) -> String {
    match source.find(['[', '^', ',', '/', ':']) {
        Some(operator) => format!("{}...}}", &source[..=operator]),
        None => "${!...}".to_owned(),
    }
}

/// The commands between backquotes, where a backslash hides only a few characters.
fn backquoted(source: &str, is_quoted: bool) -> String {
    let mut commands = String::new();
    let mut chars = source.chars().peekable();
    chars.next();
    chars.next_back();
    while let Some(c) = chars.next() {
        let hidden = chars
            .next_if(|next| c == '\\' && ("$`\\".contains(*next) || (is_quoted && *next == '"')));
        commands.push(hidden.unwrap_or(c));
    }
    commands
}

impl Shell<'_> {
    /// Expands a command's word, with splitting and globs.
    pub fn expand_fields(&mut self, word: &str) -> Vec<String> {
        let mut fields = WordFields {
            separators: Some(self.separators()),
            ..WordFields::default()
        };
        let words = if self.state.is_bash() {
            braces::expand(word)
        } else {
            vec![word.to_owned()]
        };
        for word in words {
            self.expand_into(&mut fields, &word, false);
            fields.end_field();
            fields.follows_blank = false;
        }
        let globbed = fields.done.into_iter().flat_map(|field| self.glob(field));
        let words: Vec<String> = globbed.take(MOST_FIELDS).collect();
        if words.len() == MOST_FIELDS {
            return vec![ANY_WORDS.to_owned()];
        }
        words
    }

    /// Expands a word that is not split.
    pub fn expand_text(&mut self, word: &str) -> String {
        bounded(as_one_word(
            &self.expand_unsplit(WordFields::default(), word).text,
        ))
    }

    /// Expands a here-document, in which quotes are plain characters.
    pub fn expand_document(&mut self, text: &str) -> String {
        let mut fields = WordFields::default();
        if !text.contains("\\\n")
            && parse::is_within_bounds(text)
            && let Ok(pieces) = word::parse_heredoc(text, &ParserOptions::default())
        {
            for piece in &pieces {
                self.expand_piece(&mut fields, piece, text, true);
            }
            return fields.into_text();
        }
        unknown()
    }

    /// Expands the right side of an assignment.
    pub fn expand_assigned(&mut self, word: &str) -> String {
        let fields = WordFields {
            is_assigned: true,
            ..WordFields::default()
        };
        bounded(as_one_word(&self.expand_unsplit(fields, word).text))
    }

    /// `None` for a pattern that is not known, or that shells read in different ways.
    pub fn expand_pattern(&mut self, word: &str) -> Option<Glob> {
        let pattern = self.expand_unsplit(WordFields::default(), word).pattern;
        if self.state.setting(Setting::OddMatching) != Some(false) {
            return None;
        }
        self.as_glob(pattern).map(Glob::from)
    }

    fn as_glob(&self, mut pattern: String) -> Option<String> {
        for (class, ranges) in CLASSES {
            for start in ["[", "[!"] {
                pattern = pattern.replace(&format!("{start}{class}"), &format!("{start}{ranges}"));
            }
        }
        if self.state.is_bash() {
            pattern = pattern.replace("[^", "[!");
        }
        let is_odd = ["[:", "[^", "[=", "[[."]
            .iter()
            .any(|part| pattern.contains(part));
        if is_odd || !is_known(&pattern) || pattern.len() > LONGEST_PATTERN {
            return None;
        }
        Some(pattern)
    }

    /// Expands the word in `${name:-word}`, which is split as the parameter's value would be.
    pub fn expand_operand(&mut self, fields: &mut WordFields, word: Option<&str>, is_quoted: bool) {
        // In quotes, even an empty word makes a field.
        fields.push_value("", is_quoted);
        let outer = std::mem::replace(&mut fields.splits_text, true);
        self.expand_into(fields, word.unwrap_or_default(), is_quoted);
        fields.splits_text = outer;
    }

    pub fn here_document(&mut self, document: &IoHereDocument) -> String {
        if document.requires_expansion {
            return self.expand_document(&document.doc.value);
        }
        document.doc.value.clone()
    }

    fn expand_unsplit(&mut self, mut fields: WordFields, word: &str) -> Field {
        self.expand_into(&mut fields, word, false);
        fields.current.unwrap_or_default()
    }

    fn expand_into(&mut self, fields: &mut WordFields, word: &str, is_quoted: bool) {
        let options = ParserOptions {
            tilde_expansion_at_word_start: !is_quoted,
            tilde_expansion_after_colon: fields.is_assigned && !is_quoted,
            ..ParserOptions::default()
        };
        if parse::is_within_bounds(word)
            && let Ok(pieces) = word::parse(word, &options)
        {
            for piece in &pieces {
                self.expand_piece(fields, piece, word, is_quoted);
            }
        } else {
            self.not_modelled("a word that cannot be parsed");
            fields.push_quoted(ANY_WORDS);
        }
    }

    fn expand_piece(
        &mut self,
        fields: &mut WordFields,
        piece: &WordPieceWithSource,
        word: &str,
        is_quoted: bool,
    ) {
        let source = word
            .get(piece.start_index..piece.end_index)
            .unwrap_or_default();
        match &piece.piece {
            WordPiece::Text(text) if text.contains(ANY_WORDS) => fields.push_value(text, is_quoted),
            // The parser takes what is no parameter for text, and a shell for an error.
            WordPiece::Text(text)
                if text == "$"
                    && word
                        .get(piece.end_index..)
                        .is_some_and(|rest| rest.starts_with('{')) =>
            {
                self.not_modelled("${...}");
                fields.push_quoted(ANY_WORDS);
            }
            // In the operand of a quoted `${...}`, these are no quotes.
            WordPiece::SingleQuotedText(_) | WordPiece::AnsiCQuotedText(_) if is_quoted => {
                fields.push_quoted(&unknown())
            }
            WordPiece::EscapeSequence(text)
                if is_quoted && !text.ends_with(['$', '`', '"', '\\', '\n']) =>
            {
                fields.push_quoted(&unknown())
            }
            // Only newer releases of dash read these.
            WordPiece::AnsiCQuotedText(_) | WordPiece::GettextDoubleQuotedSequence(_)
                if self.state.dialect == Dialect::Dash =>
            {
                fields.push_quoted(&unknown())
            }
            WordPiece::ParameterExpansion(_) if is_bad_substitution(source, self.state.dialect) => {
                if !self.state.must_end {
                    self.state.must_end = self.stop_at_bashism(&bashism_in(source)).is_err();
                }
            }
            WordPiece::Text(text) if fields.splits_text => fields.push_value(text, is_quoted),
            WordPiece::Text(text) => fields.push_literal(text, is_quoted),
            WordPiece::SingleQuotedText(text) => fields.push_quoted(text),
            WordPiece::AnsiCQuotedText(text) => {
                fields.push_quoted(&unescape(text).unwrap_or_else(unknown))
            }
            WordPiece::EscapeSequence(text) => match text.get(1..) {
                Some("\n") | None => fields.push_quoted(""),
                Some(escaped) => fields.push_quoted(escaped),
            },
            WordPiece::DoubleQuotedSequence(pieces)
            | WordPiece::GettextDoubleQuotedSequence(pieces) => {
                if pieces.is_empty() {
                    fields.push_quoted("");
                }
                for inner in pieces {
                    self.expand_piece(fields, inner, word, true);
                }
            }
            WordPiece::TildeExpansion(TildeExpr::Home) => fields.push_quoted(self.state.home()),
            WordPiece::TildeExpansion(_) => fields.push_quoted(&unknown()),
            WordPiece::ParameterExpansion(expression) => {
                self.expand_parameter(fields, expression, is_quoted)
            }
            WordPiece::CommandSubstitution(text) => {
                fields.push_value(&self.output_of(text), is_quoted)
            }
            WordPiece::BackquotedCommandSubstitution(_) => {
                fields.push_value(&self.output_of(&backquoted(source, is_quoted)), is_quoted);
            }
            WordPiece::ArithmeticExpression(expression) => {
                let value = self.arithmetic(&expression.value);
                fields.push_value(&number_text(value), is_quoted || value.is_none());
            }
        }
    }

    /// `$(commands)`. In bash, the rest of the command sees its status in `$?`.
    fn output_of(&mut self, commands: &str) -> String {
        let before = self.state.status;
        let output = self.captured(|shell| shell.run_text(commands, Tail::No));
        self.substituted = if commands.trim().is_empty() {
            None
        } else {
            self.state.status
        };
        if self.state.dialect == Dialect::Dash || self.state.must_end {
            self.state.status = before;
        } else if self.state.status != before {
            self.state.status = None;
        }
        as_one_word(output.trim_end_matches('\n'))
    }

    fn glob(&self, field: Field) -> Vec<String> {
        let is_off = self.state.setting(Setting::NoGlob);
        if !field.has_wildcard || field.text == "[" || is_off == Some(true) {
            return vec![bounded(field.text)];
        }
        let drops_unmatched = self.state.setting(Setting::NullGlob);
        let is_plain = is_off.is_some()
            && drops_unmatched.is_some()
            && self.state.setting(Setting::OddGlobbing) == Some(false);
        let pattern = self
            .as_glob(field.pattern)
            .map(|pattern| self.state.absolute(&pattern));
        let Some(pattern) = pattern.filter(|pattern| is_plain && is_known(pattern)) else {
            return vec![ANY_WORDS.to_owned()];
        };
        let found = self.matching_paths(&pattern.replace("**", "*"));
        if found.is_empty() && drops_unmatched == Some(false) {
            return vec![field.text];
        }
        found
            .into_iter()
            .map(|path| {
                self.as_written(path, &field.text)
                    .replace(UNKNOWN, ANY_WORDS)
            })
            .collect()
    }

    /// The matches of a relative pattern are relative too.
    fn as_written(&self, path: String, pattern: &str) -> String {
        match paths::below(&path, &self.state.folder) {
            Some(below) if pattern.starts_with("./") => format!("./{below}"),
            Some(below) if !pattern.starts_with('/') => below.to_owned(),
            _ => path,
        }
    }
}
