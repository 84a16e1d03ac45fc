//! Cuts the bodies of functions and the insides of docstrings out of a source, so that an import parses only what it runs.

use std::ops::Range;

pub struct Skeleton {
    /// With as many lines as the source.
    pub text: String,
    /// For each body that was cut: the number of its first line, and its place in the source.
    pub bodies: Vec<(u32, Range<usize>)>,
}

/// A logical line: physical ones that brackets, strings or backslashes hold together.
struct Line {
    end: usize,
    indent: usize,
    /// From its first byte that is no space to its last that is no comment; empty for a blank line.
    code: Range<usize>,
    /// Where its first string ends, if it starts with one.
    first_string_end: Option<usize>,
}

/// The end of the string whose opening quote is at `start`.
fn string_end(source: &[u8], start: usize) -> Option<usize> {
    let quote = source[start];
    let width = if source[start..].starts_with(&[quote; 3]) {
        3
    } else {
        1
    };
    let mut at = start + width;
    loop {
        let rest = source.get(at..)?;
        at += if width == 3 {
            memchr::memchr2(quote, b'\\', rest)
        } else {
            memchr::memchr3(quote, b'\\', b'\n', rest)
        }?;
        match source[at] {
            b'\\' => {
                at += if source[at..].starts_with(b"\\\r\n") {
                    3
                } else {
                    2
                }
            }
            b'\n' => return None,
            _ if source[at..].starts_with(&[quote; 3][..width]) => return Some(at + width),
            _ => at += 1,
        }
    }
}

/// `None` for what only the real lexer can take apart, such as quotes within an f-string's own fields.
fn line_at(source: &[u8], start: usize) -> Option<Line> {
    let indent = source[start..]
        .iter()
        .take_while(|byte| matches!(byte, b' ' | b'\t'))
        .count();
    let first = start + indent;
    let (mut at, mut last, mut depth, mut first_string_end) = (first, first, 0_usize, None);
    while let Some(&byte) = source.get(at) {
        at += 1;
        match byte {
            b'\n' if depth == 0 => break,
            b' ' | b'\t' | b'\n' | b'\x0c' => continue,
            b'\r' if source.get(at) == Some(&b'\n') => continue,
            b'\r' => return None,
            b'#' => {
                at += memchr::memchr(b'\n', &source[at..]).unwrap_or(source.len() - at);
                continue;
            }
            b'\\' => {
                at = source
                    .len()
                    .min(at + if source.get(at) == Some(&b'\r') { 2 } else { 1 })
            }
            b'(' | b'[' | b'{' => depth += 1,
            b')' | b']' | b'}' => depth = depth.checked_sub(1)?,
            b'"' | b'\'' => {
                let is_first = at - 1 == first || (at - 2 == first && source[first] == b'r');
                at = string_end(source, at - 1)?;
                first_string_end = first_string_end.or(is_first.then_some(at));
            }
            _ => {}
        }
        last = at;
    }
    (depth == 0).then_some(Line {
        end: at,
        indent,
        code: first..last,
        first_string_end,
    })
}

pub fn of(source: &str) -> Option<Skeleton> {
    let bytes = source.as_bytes();
    let mut skeleton = Skeleton {
        text: String::with_capacity(source.len() / 3),
        bodies: Vec::new(),
    };
    let (mut at, mut number) = (0, 1);
    let breaks = |range: Range<usize>| memchr::memchr_iter(b'\n', &bytes[range]).count();
    while at < bytes.len() {
        let line = line_at(bytes, at)?;
        let (code, count) = (source.get(line.code.clone())?, breaks(at..line.end));
        if line.first_string_end == Some(line.code.end) {
            let filler = "\n".repeat(breaks(line.code.clone()));
            skeleton.text.extend([
                source.get(at..line.code.start)?,
                "'''",
                &filler,
                "'''",
                source.get(line.code.end..line.end)?,
            ]);
        } else {
            skeleton.text.push_str(source.get(at..line.end)?);
        }
        (at, number) = (line.end, number + count as u32);
        if !(code.ends_with(':') && (code.starts_with("def ") || code.starts_with("async def "))) {
            continue;
        }
        let (mut end, mut next) = (at, at);
        while let Some(inner) = (next < bytes.len()).then(|| line_at(bytes, next)) {
            let inner = inner?;
            next = inner.end;
            match inner.code.is_empty() {
                true => {}
                false if inner.indent > line.indent => end = next,
                false => break,
            }
        }
        if end > at {
            let count = breaks(at..end);
            skeleton.text.extend([
                source.get(line.code.start - line.indent..line.code.start)?,
                " ...",
                &"\n".repeat(count),
            ]);
            skeleton.bodies.push((number, at..end));
            (at, number) = (end, number + count as u32);
        }
    }
    Some(skeleton)
}

#[cfg(test)]
mod tests {
    #[test]
    fn bodies_and_docstrings_go_and_line_numbers_stay() {
        let body = "    s = '''\ndef no():\n'''\n# note\n    return (1,\n2)\n";
        let source = format!(
            "r'''About\nit.'''\nclass A:\n  def f(a={{1: 2}},\n    b=3):  # why:\n{body}\n  def g(): pass\nx = 1"
        );
        let skeleton = super::of(&source).unwrap();
        let expected = "'''\n'''\nclass A:\n  def f(a={1: 2},\n    b=3):  # why:\n   ...\n\n\n\n\n\n\n  def g(): pass\nx = 1";
        assert_eq!(skeleton.text, expected);
        assert_eq!(
            skeleton
                .bodies
                .iter()
                .map(|(line, at)| (*line, &source[at.clone()]))
                .collect::<Vec<_>>(),
            [(6, body)]
        );
    }

    #[test]
    fn what_does_not_add_up_is_left_to_the_parser() {
        for source in ["x = (", "x = ')\n'", "x = f'{a['(']}'", "a\rb"] {
            assert!(super::of(source).is_none(), "{source:?}");
        }
    }
}
