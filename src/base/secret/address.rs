//! Takes logins and queries out of addresses. It does not parse them: errors quote the very ones that do not parse.

use super::HIDDEN;

/// What a sentence may put after an address.
const CLOSERS: [char; 10] = [')', ']', '>', '\'', '"', '`', ',', ';', ':', '.'];

pub fn redact_all(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for piece in text.split_inclusive(char::is_whitespace) {
        let word = piece.trim_end().trim_end_matches(CLOSERS);
        shown += &redact(word);
        shown += &piece[word.len()..];
    }
    shown
}

fn redact(word: &str) -> String {
    let Some((before, _)) = word
        .split_once("://")
        .filter(|(before, _)| !before.contains('?'))
    else {
        return without_scheme(word);
    };
    let (scheme, rest) = word.split_at(before.len() + "://".len());
    let query = rest.find('?').unwrap_or(rest.len());
    let start = login_end(scheme, rest);
    if start > query {
        // Either the password has a `?` or the query has an `@`, so both sides may be secret.
        return format!("{scheme}{HIDDEN}");
    }
    let hidden = if query < rest.len() {
        format!("?{HIDDEN}")
    } else {
        String::new()
    };
    format!("{scheme}{}{hidden}", &rest[start..query])
}

/// Where the host starts. People paste passwords with `/` and `@` in them, so the last `@` counts.
fn login_end(scheme: &str, rest: &str) -> usize {
    let authority = rest.split('/').next().unwrap_or_default();
    if authority.is_empty() && !rest.contains("://") {
        return 0;
    }
    let host = authority.rsplit('@').next().unwrap_or_default();
    // In `git+https://host/repository@v1`, the last `@` leads a revision.
    let is_repository = scheme.contains('+') && host.contains('.') && !host.contains(':');
    let searched = if is_repository { authority } else { rest };
    searched.rfind('@').map_or(0, |at| at + 1)
}

fn is_digest(text: &str) -> bool {
    text.starts_with("sha256:") || text.starts_with("sha512:")
}

/// `user:password@host/image`, or the `/path?token=...` that pip's errors quote.
fn without_scheme(word: &str) -> String {
    let mut shown = word.to_owned();
    if let Some((path, query)) = word.split_once('?')
        && query.contains('=')
    {
        shown = format!("{path}?{HIDDEN}");
    }
    let Some(at) = shown
        .rmatch_indices('@')
        .map(|(at, _)| at)
        .find(|at| !is_digest(&shown[at + 1..]))
    else {
        return shown;
    };
    let start = shown.len()
        - shown
            .trim_start_matches(['(', '[', '<', '\'', '"', '`'])
            .len();
    match shown[start..at].split_once(':') {
        Some((user, _)) if !user.contains('/') => {
            format!("{}{HIDDEN}{}", &shown[..start], &shown[at..])
        }
        _ => shown,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn logins_and_queries_go() {
        for (text, shown) in [
            ("http://me:pw@host.test/a", "http://host.test/a"),
            ("https://token@host.test", "https://host.test"),
            ("https://me:p/w@x@host.test/a", "https://host.test/a"),
            ("https://me:p?w@host.test/a", "https://***"),
            ("https://host.test/a?token=p@w", "https://***"),
            (
                "https://host.test/a.whl?pw#sha256=0",
                "https://host.test/a.whl?***",
            ),
            (
                "git+https://me:pw@host.test/a.git@v1",
                "git+https://host.test/a.git@v1",
            ),
            (
                "git+https://me:p/w@host.test/a.git",
                "git+https://host.test/a.git",
            ),
            (
                "a@https://me:pw@host.test/a.whl ; os_name",
                "a@https://host.test/a.whl ; os_name",
            ),
            (
                "cannot get (`https://host.test/?a=pw`):\nno",
                "cannot get (`https://host.test/?***`):\nno",
            ),
            (
                "with url: /simple/a/?token=pw (Caused",
                "with url: /simple/a/?*** (Caused",
            ),
            ("'me:pw@host.test/app:1'", "'***@host.test/app:1'"),
            ("http:/me:pw@host.test/a", "***@host.test/a"),
        ] {
            assert_eq!(redact_all(text), shown);
            assert_eq!(redact_all(shown), shown);
        }
    }

    #[test]
    fn other_text_stays() {
        for text in [
            "app:1@sha256:00",
            "file:///home/a@b/c.whl",
            "memcpy@GLIBC_2.14",
            "lib?.so",
            "is it  there?\n",
            "/a:b@c",
            "",
        ] {
            assert_eq!(redact_all(text), text);
        }
    }
}
