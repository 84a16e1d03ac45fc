//! Cuts the bodies of functions and the insides of docstrings out of a source, so that an import
//! parses only what it runs. Most functions are never called, and a body is parsed at its first call.
//!
//! This is the only hand-written scanner for Python. Ruff cannot do its job: its lexer does not
//! tell callers where a token is, and its parser builds the whole tree, whose time and memory are
//! what this saves. The scanner knows only strings, brackets, comments and indentation, and it
//! never refuses a source: where it gives up, or its result does not parse, Ruff gets the original.

use std::ops::Range;

pub struct Skeleton {
    /// It has as many lines as the source, with `...` in place of each body.
    pub text: String,
    /// The bodies, one after the other. This stays in memory, so it has no docstrings and no lines of comment.
    pub cut_text: String,
    /// In the order of the source.
    pub bodies: Vec<CutBody>,
}

pub struct CutBody {
    pub first_line: u32,
    /// Its place in the cut text.
    pub range: Range<usize>,
}

/// Physical lines that brackets, strings or backslashes hold together.
struct LogicalLine {
    start: usize,
    /// Just past its line break.
    end: usize,
    /// Without the indentation, and without comments and spaces at the end. Empty for a blank line.
    code: Range<usize>,
    /// Where its first string ends, if it starts with one.
    first_string_end: Option<usize>,
}

impl LogicalLine {
    fn indent(&self) -> usize {
        self.code.start - self.start
    }

    fn is_docstring(&self) -> bool {
        self.first_string_end == Some(self.code.end)
    }
}

/// `None` where the scanner cannot take the source apart.
pub fn of(source: &str) -> Option<Skeleton> {
    let bytes = source.as_bytes();
    let mut text = String::with_capacity(source.len() / 3);
    let mut cut_text = String::new();
    let mut bodies = Vec::new();
    let mut at = 0;
    let mut line_number = 1;
    while at < bytes.len() {
        let line = line_at(bytes, at)?;
        copy_line(source, &line, &mut text)?;
        line_number += count_breaks(&bytes[at..line.end]) as u32;
        at = line.end;
        if !opens_function_body(source.get(line.code.clone())?) {
            continue;
        }
        let start = cut_text.len();
        let end = cut_body(source, &line, &mut cut_text)?;
        if end == at {
            continue;
        }
        let breaks = count_breaks(&bytes[at..end]);
        let indentation = source.get(line.start..line.code.start)?;
        text.extend([indentation, " ...", &"\n".repeat(breaks)]);
        at = end;
        bodies.push(CutBody {
            first_line: line_number,
            range: start..cut_text.len(),
        });
        line_number += breaks as u32;
    }
    Some(Skeleton {
        text,
        cut_text,
        bodies,
    })
}

fn count_breaks(bytes: &[u8]) -> usize {
    memchr::memchr_iter(b'\n', bytes).count()
}

fn opens_function_body(code: &str) -> bool {
    code.ends_with(':') && (code.starts_with("def ") || code.starts_with("async def "))
}

/// Of a docstring, only the line breaks are copied.
fn copy_line(source: &str, line: &LogicalLine, out: &mut String) -> Option<()> {
    if !line.is_docstring() {
        out.push_str(source.get(line.start..line.end)?);
        return Some(());
    }
    let breaks = count_breaks(&source.as_bytes()[line.code.clone()]);
    out.push_str(source.get(line.start..line.code.start)?);
    out.extend(["'''", &"\n".repeat(breaks), "'''"]);
    out.push_str(source.get(line.code.end..line.end)?);
    Some(())
}

/// Copies the lines that are indented under `header`, and returns the end of the last that has code.
fn cut_body(source: &str, header: &LogicalLine, out: &mut String) -> Option<usize> {
    let mut end = header.end;
    let mut next = header.end;
    let mut blank_lines = 0;
    while next < source.len() {
        let line = line_at(source.as_bytes(), next)?;
        next = line.end;
        if line.code.is_empty() {
            blank_lines += 1;
            continue;
        }
        if line.indent() <= header.indent() {
            break;
        }
        out.extend(std::iter::repeat_n('\n', std::mem::take(&mut blank_lines)));
        copy_line(source, &line, out)?;
        end = line.end;
    }
    Some(end)
}

/// `None` for what only a real lexer can take apart, such as quotes within an f-string's fields.
fn line_at(source: &[u8], start: usize) -> Option<LogicalLine> {
    let indentation = source[start..]
        .iter()
        .take_while(|byte| matches!(byte, b' ' | b'\t'));
    let code_start = start + indentation.count();
    let mut code_end = code_start;
    let mut at = code_start;
    let mut open_brackets = 0_usize;
    let mut first_string_end = None;
    while let Some(&byte) = source.get(at) {
        at += 1;
        match byte {
            b'\n' if open_brackets == 0 => break,
            b' ' | b'\t' | b'\n' | b'\x0c' => continue,
            b'\r' if source.get(at) == Some(&b'\n') => continue,
            b'\r' => return None,
            b'#' => {
                at += memchr::memchr(b'\n', &source[at..]).unwrap_or(source.len() - at);
                continue;
            }
            b'\\' => {
                let line_break = if source.get(at) == Some(&b'\r') { 2 } else { 1 };
                at = source.len().min(at + line_break);
            }
            b'(' | b'[' | b'{' => open_brackets += 1,
            b')' | b']' | b'}' => open_brackets = open_brackets.checked_sub(1)?,
            b'"' | b'\'' => {
                let quote = at - 1;
                at = string_end(source, quote)?;
                if matches!(source[code_start..quote], [] | [b'r']) {
                    first_string_end = Some(at);
                }
            }
            _ => {}
        }
        code_end = at;
    }
    if open_brackets > 0 {
        return None;
    }
    Some(LogicalLine {
        start,
        end: at,
        code: code_start..code_end,
        first_string_end,
    })
}

/// The end of the string whose opening quote is at `start`.
fn string_end(source: &[u8], start: usize) -> Option<usize> {
    let quote = source[start];
    let triple = [quote; 3];
    let is_triple = source[start..].starts_with(&triple);
    let mut at = start + if is_triple { 3 } else { 1 };
    loop {
        let rest = source.get(at..)?;
        at += if is_triple {
            memchr::memchr2(quote, b'\\', rest)?
        } else {
            memchr::memchr3(quote, b'\\', b'\n', rest)?
        };
        match source[at..] {
            [b'\\', b'\r', b'\n', ..] => at += 3,
            [b'\\', ..] => at += 2,
            [b'\n', ..] => return None,
            _ if !is_triple => return Some(at + 1),
            _ if source[at..].starts_with(&triple) => return Some(at + 3),
            _ => at += 1,
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn bodies_and_docstrings_go_and_line_numbers_stay() {
        let body = "    'Why.'\n    s = '''\ndef no():\n'''\n# note\n    return (1,\n2)\n";
        let source = format!(
            "r'''About\nit.'''\nclass A:\n  def f(a={{1: 2}},\n    b=3):  # why:\n{body}\n  def g(): pass\nx = 1"
        );
        let skeleton = super::of(&source).unwrap();
        let expected = "'''\n'''\nclass A:\n  def f(a={1: 2},\n    b=3):  # why:\n   ...\n\n\n\n\n\n\n\n  def g(): pass\nx = 1";
        assert_eq!(skeleton.text, expected);
        assert_eq!(
            skeleton
                .bodies
                .iter()
                .map(|body| (body.first_line, &skeleton.cut_text[body.range.clone()]))
                .collect::<Vec<_>>(),
            [(
                6,
                "    ''''''\n    s = '''\ndef no():\n'''\n\n    return (1,\n2)\n"
            )]
        );
    }

    #[test]
    fn what_does_not_add_up_is_left_to_the_parser() {
        for source in ["x = (", "x = ')\n'", "x = f'{a['(']}'", "a\rb"] {
            assert!(super::of(source).is_none(), "{source:?}");
        }
    }
}
