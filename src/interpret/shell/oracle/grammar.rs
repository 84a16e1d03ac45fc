//! Makes small scripts by chance. Each leaves its result in `R`.

use fastrand::Rng;

/// What a `<name>` may become under any shell. The first choice is the one that ends the soonest.
#[rustfmt::skip]
const POSIX: &[(&str, &[&str])] = &[
    ("name", &["a", "b", "c"]),
    ("number", &["0", "1", "2", "3", "10"]),
    ("text", &["x", "y", "x.y.z", "1", "'x y'", "' x  y '", "x:y", "x::y:", "''", "'*'", "-n", r"'x\ny'", r"x\ y"]),
    ("pattern", &["x", "*", "x*", "*.", ".*", "?", "[xy]", "[!x]", "*:", "'*'", "[[:digit:]]", "$<name>", "\"$<name>\""]),
    ("sum", &["<number>", "n", "<sum> + <sum>", "<sum> * <sum>", "<sum> - <sum>", "(n += <number>)", "(<sum> < <sum>)", "(<sum> && <sum>)", "(<sum> ? <sum> : <sum>)", "$#"]),
    ("expansion", &[
        "$<name>", "$<name>", "${<name>}", "$1", "$2", "$#", "$?", "$*", "$@", "${#<name>}",
        "${<name>:-<word>}", "${<name>-<word>}", "${<name>:+<word>}", "${<name>+<word>}", "${<name>:=<text>}",
        "${<name>%<pattern>}", "${<name>%%<pattern>}", "${<name>#<pattern>}", "${<name>##<pattern>}",
        "$((<sum>))", "$(<print>)", "$( <command>; <print>)", "$(expr <number>)",
    ]),
    ("word", &["<text>", "<text>", "<expansion>", "\"<expansion>\"", "\"<expansion>\"", "<text><expansion>"]),
    ("print", &["echo <word>", "echo <word> <word>", "printf %s, <word> <word>", "printf '%s\\n' <word>", "printf '%3s|%d' <word> <number>"]),
    ("test", &[
        "true", "false", "[ -n <word> ]", "[ -z <word> ]", "[ <word> = <word> ]", "[ $((<sum>)) -lt <number> ]",
        "! [ <word> ]", "expr <number> >/dev/null", "( <command>; exit <number>)", "false | true", "f <word>",
    ]),
    // bash 5.2 misreads a here-document within a substitution.
    ("line", &["<command>", "<command>", "<command>", "read <name> <name> <<END\n$<name> x:$<name>\nEND"]),
    ("jump", &["break", "continue", "break 2", "continue 2"]),
    ("body", &["<command>", "<command>; <command>", "<test> && <jump>; <command>"]),
    ("command", &[
        "<name>=<word>", "<name>=<word>", "R=$R,<word>", "R=$R,<word>", "R=$R$?", "unset <name>", "export <name>=<word>",
        "set -- <word> <word>", "[ $# = 0 ] || shift", "IFS=:", "IFS=' :'", "unset IFS", "<name>=<word> :",
        "if <test>; then <command>; else <command>; fi", "<test> && <command>", "<test> || <command>",
        "case <word> in <pattern>) <command>;; <pattern>) <command>;; esac",
        "for <name> in <word> <word>; do <body>; done",
        "{ i=0; while [ $((i += 1)) -lt 3 ]; do <name>=<word>; <test> && <jump>; R=$R.; done; }",
        "( <command>)", "{ <command>; <command>; }", "f <word> <word>", "<name>=<word> f",
        "<name>=$(set -e; <test>; <print>)", "<name>=$( <test> && exit; <print>)",
        "<name>=$(<print> | { read -r a b; echo \"$b/$a\"; })",
        "eval '<name>=$<name>.'",
    ]),
    ("statement", &["R=$R$1", "local <name>", "local <name>=<word>", "<name>=<word>", "R=$R$<name>", "[ <word> = x ] && return <number>", "expr <number> >/dev/null || return"]),
];

/// Further choices under bash.
#[rustfmt::skip]
const BASH: &[(&str, &[&str])] = &[
    ("expansion", &[
        "${v[@]}", "${v[*]}", "${v[<number>]}", "${#v[@]}", "${!v[@]}", "${v[@]:1}", "${@:2}", "${m[<name>]}", "$r",
        "${<name>/<pattern>/_}", "${<name>//<pattern>}", "${<name>:<number>}", "${<name>: -2:1}", "${<name>^^}",
    ]),
    ("test", &["[[ $<name> == <pattern> ]]", "[[ -v <name> || -z $<name> ]]", "((<sum>))"]),
    ("command", &[
        "v=(<word> <word>)", "v+=(<word>)", "v[<number>]=<word>", "unset 'v[<number>]'", "m[<name>]=<word>", "r=<word>",
        "<name>+=<word>", "printf -v <name> %s- <word>", "set -o pipefail", "read -ra v <<< <word>",
        "for ((j = 0; j < 2; j++)); do R=$R$j; done", "case <word> in <pattern>) <command>;& x) <command>;; esac",
    ]),
];
const MOST_DEPTH: usize = 6;

struct Grammar {
    dice: Rng,
    rules: Vec<(&'static str, &'static [&'static str])>,
}

impl Grammar {
    fn choices(&self, symbol: &str) -> Vec<&'static str> {
        let rules = self.rules.iter().filter(|(name, _)| *name == symbol);
        rules.flat_map(|(_, choices)| *choices).copied().collect()
    }

    fn expand(&mut self, template: &str, depth: usize) -> String {
        let mut parts = template.split('<');
        let mut text = parts.next().unwrap().to_owned();
        for part in parts {
            let (symbol, rest) = part.split_once('>').unwrap_or_default();
            let choices = self.choices(symbol);
            if choices.is_empty() {
                text.extend(["<", part]);
                continue;
            }
            let index = if depth < MOST_DEPTH {
                self.dice.usize(..choices.len())
            } else {
                0
            };
            text += &self.expand(choices[index], depth + 1);
            text += rest;
        }
        text
    }
}

pub fn script(shell: &str, seed: u64) -> String {
    let mut grammar = Grammar {
        dice: Rng::with_seed(seed),
        rules: POSIX.to_vec(),
    };
    // No expansion within `f` calls it, so that it ends.
    let mut script = "f() { :; }\n".to_owned();
    let function = grammar.expand("f() { <statement>; <statement>; <statement>; }\n", 3);
    if !function[1..].contains("f ") && !function.contains(" f;") {
        script = function;
    }
    if shell == "bash" {
        grammar.rules.extend(BASH);
        script += "declare -A m; declare -n r=c\n";
    }
    let template = "a=<text>; b=<text>; set -- <text> <text>\n<command>\n<command>\n<line>\nR=\"$R|$a|$b|$c|$#\"";
    script + &grammar.expand(template, 0)
}
