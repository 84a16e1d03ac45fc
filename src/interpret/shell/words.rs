//! Expands words: substitutions, field splitting and globs.

use brush_parser::ParserOptions;
use brush_parser::word::{self, TildeExpr, WordPiece, WordPieceWithSource};

use super::state::{LONGEST, MOST_FIELDS, Shell, is_known};
use super::{UNKNOWN, braces, parse};
use crate::base::glob::Glob;
use crate::base::paths;

#[derive(Default)]
struct Field {
    text: String,
    /// The same, with the wildcards that were quoted made harmless.
    pattern: String,
    has_wildcard: bool,
}

/// A word, while it is expanded.
#[derive(Default)]
pub struct Fields {
    done: Vec<Field>,
    current: Option<Field>,
    /// `None` where nothing is split, as in an assignment.
    separators: Option<String>,
    /// Whether plain text is split too, as in the default of `${NAME:-a b}`.
    splits_text: bool,
    /// In a variable's new value, `~` is expanded after a colon too.
    is_assigned: bool,
}

pub fn bounded(text: String) -> String {
    if text.len() > LONGEST {
        UNKNOWN.to_string()
    } else {
        text
    }
}

impl Fields {
    fn literal(&mut self, text: &str, is_quoted: bool) {
        let field = self.current.get_or_insert_default();
        for c in text
            .chars()
            .take(2 * LONGEST - field.text.len().min(2 * LONGEST))
        {
            field.text.push(c);
            match c {
                '*' | '?' | '[' if is_quoted => field.pattern.extend(['[', c, ']']),
                _ => field.pattern.push(c),
            }
            field.has_wildcard |= !is_quoted && matches!(c, '*' | '?' | '[');
        }
    }

    fn end_field(&mut self) {
        self.done.extend(
            self.current
                .take()
                .filter(|_| self.done.len() < MOST_FIELDS),
        );
    }

    /// What an expansion gives.
    pub fn value(&mut self, text: &str, is_quoted: bool) {
        let Some(separators) = self.separators.clone().filter(|_| !is_quoted) else {
            return self.literal(text, is_quoted);
        };
        for (at, part) in text.split(|c| separators.contains(c)).enumerate() {
            if at > 0 {
                self.end_field();
            }
            if !part.is_empty() {
                self.literal(part, false);
            }
        }
    }

    /// As `"$@"` gives them.
    pub fn values(&mut self, values: &[String], is_quoted: bool) {
        for (at, value) in values.iter().enumerate() {
            match (at, &self.separators) {
                (0, _) => {}
                (_, Some(_)) => self.end_field(),
                (_, None) => self.literal(" ", true),
            }
            self.value(value, is_quoted);
        }
    }
}

impl Shell<'_> {
    /// The word within `${...}`, which is split as the parameter's value would be.
    pub fn expand_operand(&mut self, fields: &mut Fields, word: &str, is_quoted: bool) {
        let outer = std::mem::replace(&mut fields.splits_text, true);
        self.expand_into(fields, word, is_quoted);
        fields.splits_text = outer;
    }

    fn expand_into(&mut self, fields: &mut Fields, word: &str, is_quoted: bool) {
        let options = ParserOptions {
            tilde_expansion_after_colon: fields.is_assigned,
            ..ParserOptions::default()
        };
        match parse::is_within_bounds(word)
            .then(|| word::parse(word, &options).ok())
            .flatten()
        {
            Some(pieces) => self.pieces(fields, &pieces, is_quoted),
            None => fields.literal(&UNKNOWN.to_string(), true),
        }
    }

    fn pieces(&mut self, fields: &mut Fields, pieces: &[WordPieceWithSource], is_quoted: bool) {
        for piece in pieces {
            match &piece.piece {
                WordPiece::Text(text) if fields.splits_text => fields.value(text, is_quoted),
                WordPiece::Text(text) => fields.literal(text, is_quoted),
                WordPiece::SingleQuotedText(text) => fields.literal(text, true),
                WordPiece::AnsiCQuotedText(text) => {
                    fields.literal(&text.replace("\\n", "\n").replace("\\t", "\t"), true)
                }
                WordPiece::EscapeSequence(text) => fields.literal(
                    text.get(1..).filter(|own| *own != "\n").unwrap_or_default(),
                    true,
                ),
                WordPiece::DoubleQuotedSequence(inner)
                | WordPiece::GettextDoubleQuotedSequence(inner)
                    if inner.is_empty() =>
                {
                    fields.literal("", true)
                }
                WordPiece::DoubleQuotedSequence(inner)
                | WordPiece::GettextDoubleQuotedSequence(inner) => self.pieces(fields, inner, true),
                WordPiece::TildeExpansion(TildeExpr::Home) => {
                    fields.literal(self.state.get("HOME").unwrap_or("/root"), true)
                }
                WordPiece::TildeExpansion(_) => fields.literal(&UNKNOWN.to_string(), true),
                WordPiece::ParameterExpansion(expression) => {
                    self.parameter(fields, expression, is_quoted)
                }
                WordPiece::CommandSubstitution(text)
                | WordPiece::BackquotedCommandSubstitution(text) => {
                    fields.value(&self.output_of(text), is_quoted);
                }
                WordPiece::ArithmeticExpression(expression) => {
                    let value = self.arithmetic(&expression.value);
                    fields.literal(
                        &value.map_or_else(|| UNKNOWN.to_string(), |value| value.to_string()),
                        true,
                    );
                }
            }
        }
    }

    fn output_of(&mut self, commands: &str) -> String {
        let outer = self.state.output.replace(String::new());
        let flow = self.subshell(false, |shell| {
            shell.state.is_tested = true;
            shell.run_text(commands, false)
        });
        let output = std::mem::replace(&mut self.state.output, outer).filter(|_| flow.is_ok());
        output.map_or_else(
            || UNKNOWN.to_string(),
            |output| output.trim_end_matches('\n').to_owned(),
        )
    }

    /// One word that is not split.
    pub fn text(&mut self, word: &str) -> String {
        self.unsplit(Fields::default(), word)
    }

    /// The right side of an assignment.
    pub fn assigned(&mut self, word: &str) -> String {
        self.unsplit(
            Fields {
                is_assigned: true,
                ..Fields::default()
            },
            word,
        )
    }

    fn unsplit(&mut self, mut fields: Fields, word: &str) -> String {
        self.expand_into(&mut fields, word, false);
        bounded(fields.current.unwrap_or_default().text)
    }

    /// `None` for a pattern that is not known, or has a character class or one of bash's groups.
    pub fn pattern(&mut self, word: &str) -> Option<Glob> {
        let mut fields = Fields::default();
        self.expand_into(&mut fields, word, false);
        let pattern = fields.current.unwrap_or_default().pattern;
        (is_known(&pattern) && !pattern.contains("[:") && !word.contains(['(', '|']))
            .then(|| pattern.replace("[^", "[!").into())
    }

    pub fn fields(&mut self, word: &str) -> Vec<String> {
        let mut fields = Fields {
            separators: Some(self.state.get("IFS").unwrap_or(" \t\n").to_owned()),
            ..Fields::default()
        };
        for word in if self.state.is_bash {
            braces::expand(word)
        } else {
            vec![word.to_owned()]
        } {
            self.expand_into(&mut fields, &word, false);
            fields.end_field();
        }
        fields
            .done
            .into_iter()
            .flat_map(|field| self.glob(field))
            .take(MOST_FIELDS)
            .collect()
    }

    fn glob(
        &self,
        Field {
            text,
            pattern,
            has_wildcard,
        }: Field,
    ) -> Vec<String> {
        if !has_wildcard || !is_known(&text) || text == "[" {
            return vec![bounded(text)];
        }
        let found = self
            .system
            .surroundings
            .files()
            .glob(&self.state.absolute(&pattern.replace("**", "*")));
        let as_written = |path: String| match paths::below(&path, &self.state.folder)
            .filter(|_| !text.starts_with('/'))
        {
            Some(below) if text.starts_with("./") => format!("./{below}"),
            Some(below) => below.to_owned(),
            None => path,
        };
        if found.is_empty() && !self.state.drops_unmatched {
            vec![text]
        } else {
            found.into_iter().map(as_written).collect()
        }
    }
}
