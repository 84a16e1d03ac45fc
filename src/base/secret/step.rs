//! The part of a build step or a command that is known to be harmless.
//!
//! A secret looks like any other word, so none is searched for. Shown are the instruction, the names of programs, the
//! paths that are copied or removed, and the packages that are installed. The first other word ends the step.

use super::HIDDEN;

/// Their arguments are paths and modes.
const FILE_TOOLS: [&str; 13] = [
    "cd", "chmod", "chown", "cp", "install", "ldconfig", "ln", "mkdir", "mv", "patchelf", "rm",
    "rmdir", "strip",
];
const INSTALLERS: [&str; 13] = [
    "apk",
    "apt",
    "apt-get",
    "conda",
    "dnf",
    "mamba",
    "microdnf",
    "micromamba",
    "pip",
    "pip3",
    "uv",
    "yum",
    "zypper",
];
/// After these, an installer's arguments are packages. After `config` or `publish` they may be a login.
const VERBS: [&str; 11] = [
    "add",
    "autoremove",
    "clean",
    "del",
    "install",
    "purge",
    "remove",
    "sync",
    "uninstall",
    "update",
    "upgrade",
];
/// An installer's options that take no value, or a file.
const SWITCHES: [&str; 10] = [
    "-U",
    "-q",
    "-qq",
    "-r",
    "-y",
    "--locked",
    "--quiet",
    "--system",
    "--upgrade",
    "--yes",
];

/// What the next word of a step is.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Expect {
    Program,
    /// After `python`, where `-m` leads to a program.
    Module,
    Verb,
    Package,
    Path,
    /// After `set`.
    Switch,
    Unknown,
}

pub fn harmless_start(created_by: &str) -> String {
    let step = created_by.trim_end().trim_end_matches("# buildkit").trim();
    // A second line starts a command of its own, which would pass for more arguments.
    let first_line = step.lines().next().unwrap_or_default();
    let words: Vec<&str> = first_line.split_whitespace().collect();
    // The classic builder's form of every instruction but RUN.
    let words = words
        .strip_prefix(&["/bin/sh", "-c", "#(nop)"])
        .unwrap_or(&words);
    let mut shown = Vec::new();
    let is_whole = match words {
        ["RUN", command @ ..] => {
            shown.push("RUN");
            script(command).is_some_and(|script| show(script, Expect::Program, &mut shown))
        }
        [instruction @ ("ADD" | "COPY" | "WORKDIR"), paths @ ..] => {
            shown.push(instruction);
            show(paths, Expect::Path, &mut shown)
        }
        command => script(command).is_some_and(|script| show(script, Expect::Program, &mut shown)),
    };
    if !is_whole || first_line != step {
        shown.push("...");
    }
    shown.join(" ")
}

/// The first word, and those that carry a path with spaces on.
pub fn harmless_program(program: &str) -> String {
    let words: Vec<&str> = program.split_inclusive(char::is_whitespace).collect();
    let first = words.first().copied().unwrap_or_default();
    if let Some((name, _)) = first
        .split_once('=')
        .filter(|(name, _)| !name.contains('/'))
    {
        return format!("{name}={HIDDEN}");
    }
    let plain = words
        .iter()
        .take_while(|word| is_plain(word.trim_end()) && !word.starts_with('-'))
        .count();
    let kept = words[..plain]
        .iter()
        .rposition(|word| word.contains('/'))
        .unwrap_or(0)
        + 1;
    if kept >= words.len() {
        return super::address::redact_all(program);
    }
    super::address::redact_all(&format!("{}...", words[..kept].concat()))
}

/// What follows `|2 A=b C=d /bin/sh -c`. The values are not quoted, so without a shell nothing tells where they end.
fn script<'a, 'w>(words: &'a [&'w str]) -> Option<&'a [&'w str]> {
    let Some(count) = words.first().and_then(|first| first.strip_prefix('|')) else {
        return Some(after_shell(words).unwrap_or(words));
    };
    let count: usize = count.parse().ok()?;
    let mut assignments = (0..words.len()).filter(|at| is_assignment(words[*at]));
    let last = assignments.nth(count.checked_sub(1)?)?;
    (last + 1..words.len()).find_map(|at| after_shell(&words[at..]))
}

/// What follows `/bin/sh -c`, or `bash -o pipefail -c`.
fn after_shell<'a, 'w>(words: &'a [&'w str]) -> Option<&'a [&'w str]> {
    const MOST_OPTIONS: usize = 8;
    let (shell, rest) = words.split_first()?;
    if !matches!(file_name(shell), "sh" | "ash" | "bash" | "dash" | "zsh") {
        return None;
    }
    let mut options = rest
        .iter()
        .take(MOST_OPTIONS)
        .take_while(|word| word.starts_with('-') || **word == "pipefail");
    let last = options.position(|word| word.ends_with('c') && !word.starts_with("--"))?;
    rest.get(last + 1..)
}

/// Adds words to `shown` while they are harmless, and returns whether all were.
fn show<'w>(words: &[&'w str], mut expect: Expect, shown: &mut Vec<&'w str>) -> bool {
    for &written in words {
        let word = written.trim_end_matches(';');
        if matches!(word, "&&" | "||" | "") {
            expect = Expect::Program;
        } else if expect == Expect::Program && is_assignment(word) {
            // A quote or a bracket may carry the value on into the next word.
            if word.contains(['"', '\'', '`', '\\', '(', '{']) {
                return false;
            }
            continue;
        } else if let Some(next) = after(word, expect) {
            expect = if word == written {
                next
            } else {
                Expect::Program
            };
        } else {
            return false;
        }
        shown.push(written);
    }
    true
}

/// What follows `word`, if it is harmless.
fn after(word: &str, expect: Expect) -> Option<Expect> {
    let is_switch = SWITCHES.contains(&word) || (word.starts_with("--no-") && is_plain(word));
    match expect {
        Expect::Program if is_plain(word) => Some(arguments_of(file_name(word))),
        Expect::Module if word == "-m" => Some(Expect::Program),
        Expect::Verb if VERBS.contains(&word) => Some(Expect::Package),
        Expect::Verb if is_switch || word == "pip" => Some(expect),
        Expect::Package
            if is_switch || (!word.starts_with('-') && word.split("==").all(is_plain)) =>
        {
            Some(expect)
        }
        Expect::Path if is_path(word) => Some(expect),
        Expect::Switch
            if word == "pipefail" || (word.starts_with('-') && word != "--" && is_plain(word)) =>
        {
            Some(expect)
        }
        _ => None,
    }
}

fn arguments_of(program: &str) -> Expect {
    match program {
        "set" => Expect::Switch,
        _ if FILE_TOOLS.contains(&program) => Expect::Path,
        _ if INSTALLERS.contains(&program) => Expect::Verb,
        _ if program.starts_with("python") => Expect::Module,
        _ => Expect::Unknown,
    }
}

/// With COPY's options, and the classic builder's digest of the source.
fn is_path(word: &str) -> bool {
    let prefixes = ["--chmod=", "--chown=", "--from=", "dir:", "file:", "multi:"];
    match prefixes.iter().find_map(|prefix| word.strip_prefix(prefix)) {
        Some(value) => value.split(':').all(is_plain),
        None => is_plain(word),
    }
}

fn is_plain(word: &str) -> bool {
    word.chars()
        .all(|c| c.is_alphanumeric() || "/._-+*".contains(c))
}

fn is_assignment(word: &str) -> bool {
    word.split_once('=')
        .is_some_and(|(name, _)| !name.is_empty() && is_plain(name))
}

fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_program_is_shown_without_what_was_meant_as_its_arguments() {
        for (program, shown) in [
            ("serve --token p/w", "serve ..."),
            ("python /app/main.py pw", "python /app/main.py ..."),
            ("TOKEN=pw", "TOKEN=***"),
            ("/opt/my app/run", "/opt/my app/run"),
            ("/opt/a=b/run\r", "/opt/a=b/run\r"),
            ("", ""),
        ] {
            assert_eq!(harmless_program(program), shown);
        }
    }

    #[test]
    fn a_step_ends_before_the_first_word_that_may_be_secret() {
        for (step, shown) in [
            (
                "RUN |2 A=pw B=p w /bin/sh -c rm -f /lib/a.so # buildkit",
                "RUN rm -f /lib/a.so",
            ),
            (
                "|1 A=pw /bin/bash -o pipefail -c pip install a==1",
                "pip install a==1",
            ),
            ("RUN |2 A=sh -c pw B=pw /bin/sh -c make", "RUN make"),
            ("RUN |1 A=p w make install # buildkit", "RUN ..."),
            ("/bin/sh -c #(nop)  ENV A=pw", "ENV ..."),
            ("RUN bash login.sh -c pw", "RUN bash ..."),
            ("RUN /bin/sh -c rm a\nlogin pw", "RUN rm a ..."),
            ("ENV A pw", "ENV ..."),
            ("ARG A=pw", "ARG ..."),
            (
                "RUN /bin/sh -c A=pw make && ldconfig",
                "RUN make && ldconfig",
            ),
            ("RUN /bin/sh -c A='p w' make", "RUN ..."),
            (
                "RUN /bin/sh -c set -eux; mysql -ppw",
                "RUN set -eux; mysql ...",
            ),
            (
                "RUN /bin/sh -c curl -H 'Authorization: Bearer pw'",
                "RUN curl ...",
            ),
            ("RUN /bin/sh -c echo pw | login", "RUN echo ..."),
            (
                "RUN /bin/sh -c uv pip install a --password pw",
                "RUN uv pip install a ...",
            ),
            (
                "RUN /bin/sh -c python3 -m pip config set a pw",
                "RUN python3 -m pip ...",
            ),
            (
                "RUN /bin/sh -c pip install https://host.test/pw/a.whl",
                "RUN pip install ...",
            ),
            ("ADD https://host.test/pw/a.tar /opt # buildkit", "ADD ..."),
            (
                "/bin/sh -c #(nop) COPY --chown=a:b file:01 in /app ",
                "COPY --chown=a:b file:01 in /app",
            ),
            ("", ""),
        ] {
            assert_eq!(harmless_start(step), shown);
        }
    }
}
