//! Expands words: quotes, substitutions and globs.

use brush_parser::ParserOptions;
use brush_parser::ast::IoHereDocument;
use brush_parser::word::{self, TildeExpr, WordPiece};

use super::fields::{Field, WordFields};
use super::interpreter::{Shell, Tail};
use super::state::{DEFAULT_IFS, MOST_FIELDS, bounded, is_known, unknown};
use super::{braces, parse};
use crate::base::glob::Glob;
use crate::base::paths;

impl Shell<'_> {
    /// Expands a command's word, with splitting and globs.
    pub fn expand_fields(&mut self, word: &str) -> Vec<String> {
        let separators = self.state.get("IFS").unwrap_or(DEFAULT_IFS);
        let mut fields = WordFields {
            separators: Some(separators.to_owned()),
            ..WordFields::default()
        };
        let words = if self.state.is_bash {
            braces::expand(word)
        } else {
            vec![word.to_owned()]
        };
        for word in words {
            self.expand_into(&mut fields, &word, false);
            fields.end_field();
        }
        let globbed = fields.done.into_iter().flat_map(|field| self.glob(field));
        globbed.take(MOST_FIELDS).collect()
    }

    /// Expands a word that is not split.
    pub fn expand_text(&mut self, word: &str) -> String {
        bounded(self.expand_unsplit(WordFields::default(), word).text)
    }

    /// Expands the right side of an assignment.
    pub fn expand_assigned(&mut self, word: &str) -> String {
        let fields = WordFields {
            is_assigned: true,
            ..WordFields::default()
        };
        bounded(self.expand_unsplit(fields, word).text)
    }

    /// `None` for a pattern that is not known, or has a named class such as `[:alpha:]` or one of bash's groups.
    pub fn expand_pattern(&mut self, word: &str) -> Option<Glob> {
        let pattern = self.expand_unsplit(WordFields::default(), word).pattern;
        if !is_known(&pattern) || pattern.contains("[:") || word.contains(['(', '|']) {
            return None;
        }
        Some(pattern.replace("[^", "[!").into())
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
        let text = &document.doc.value;
        if !document.requires_expansion {
            return bounded(text.clone());
        }
        if !parse::is_within_bounds(text) {
            return unknown();
        }
        let Ok(pieces) = word::parse_heredoc(text, &ParserOptions::default()) else {
            return unknown();
        };
        let mut fields = WordFields::default();
        for piece in &pieces {
            self.expand_piece(&mut fields, &piece.piece, true);
        }
        bounded(fields.current.unwrap_or_default().text)
    }

    fn expand_unsplit(&mut self, mut fields: WordFields, word: &str) -> Field {
        self.expand_into(&mut fields, word, false);
        fields.current.unwrap_or_default()
    }

    fn expand_into(&mut self, fields: &mut WordFields, word: &str, is_quoted: bool) {
        let options = ParserOptions {
            tilde_expansion_after_colon: fields.is_assigned,
            ..ParserOptions::default()
        };
        if parse::is_within_bounds(word)
            && let Ok(pieces) = word::parse(word, &options)
        {
            for piece in &pieces {
                self.expand_piece(fields, &piece.piece, is_quoted);
            }
        } else {
            fields.push_quoted(&unknown());
        }
    }

    fn expand_piece(&mut self, fields: &mut WordFields, piece: &WordPiece, is_quoted: bool) {
        match piece {
            WordPiece::Text(text) if fields.splits_text => fields.push_value(text, is_quoted),
            WordPiece::Text(text) => fields.push_literal(text, is_quoted),
            WordPiece::SingleQuotedText(text) => fields.push_quoted(text),
            WordPiece::AnsiCQuotedText(text) => {
                fields.push_quoted(&text.replace("\\n", "\n").replace("\\t", "\t"))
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
                    self.expand_piece(fields, &inner.piece, true);
                }
            }
            WordPiece::TildeExpansion(TildeExpr::Home) => fields.push_quoted(self.state.home()),
            WordPiece::TildeExpansion(_) => fields.push_quoted(&unknown()),
            WordPiece::ParameterExpansion(expression) => {
                self.expand_parameter(fields, expression, is_quoted)
            }
            WordPiece::CommandSubstitution(text)
            | WordPiece::BackquotedCommandSubstitution(text) => {
                fields.push_value(&self.output_of(text), is_quoted);
            }
            WordPiece::ArithmeticExpression(expression) => {
                let value = self.arithmetic(&expression.value);
                fields.push_quoted(&value.map_or_else(unknown, |value| value.to_string()));
            }
        }
    }

    /// `$(commands)`.
    fn output_of(&mut self, commands: &str) -> String {
        let outer = self.state.output.replace(String::new());
        let flow = self.subshell(Tail::No, |shell| {
            shell.state.is_tested = true;
            shell.run_text(commands, Tail::No)
        });
        match std::mem::replace(&mut self.state.output, outer) {
            Some(output) if flow.is_ok() => output.trim_end_matches('\n').to_owned(),
            _ => unknown(),
        }
    }

    fn glob(&self, field: Field) -> Vec<String> {
        if !field.has_wildcard || !is_known(&field.text) || field.text == "[" {
            return vec![bounded(field.text)];
        }
        let pattern = self.state.absolute(&field.pattern.replace("**", "*"));
        let found = self.matching_paths(&pattern);
        if found.is_empty() && !self.state.drops_unmatched {
            return vec![field.text];
        }
        found
            .into_iter()
            .map(|path| self.as_written(path, &field.text))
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
