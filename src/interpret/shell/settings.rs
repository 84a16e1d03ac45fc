//! `set`, `shopt` and a shell's own options. One that is not listed here ends all certainty.

use super::Refused;
use super::interpreter::{Jump, Shell, ShellFlow, Tail};
use super::modes::{Dialect, Setting};
use super::options::operands;
use super::values::is_wholly_unknown;

/// They change only what is logged, or what a user at a terminal sees.
const WITHOUT_EFFECT: [&str; 22] = [
    "xtrace",
    "verbose",
    "monitor",
    "notify",
    "ignoreeof",
    "nolog",
    "vi",
    "emacs",
    "hashall",
    "errtrace",
    "functrace",
    "history",
    "histexpand",
    "histappend",
    "checkwinsize",
    "cmdhist",
    "progcomp",
    "hostcomplete",
    "huponexit",
    "checkhash",
    "extglob",
    "expand_aliases",
];
/// The options of `set` that dash rejects, besides `pipefail`.
const BASH_ONLY: [&str; 6] = [
    "errtrace",
    "functrace",
    "history",
    "histexpand",
    "hashall",
    "posix",
];

fn long_name(letter: char) -> Option<&'static str> {
    Some(match letter {
        'a' => "allexport",
        'b' => "notify",
        'e' => "errexit",
        'f' => "noglob",
        'h' => "hashall",
        'm' => "monitor",
        'u' => "nounset",
        'v' => "verbose",
        'x' => "xtrace",
        'E' => "errtrace",
        'H' => "histexpand",
        'T' => "functrace",
        _ => return None,
    })
}

fn setting_named(name: &str) -> Option<Setting> {
    Some(match name {
        "allexport" => Setting::AllExport,
        "nounset" => Setting::NoUnset,
        "noglob" => Setting::NoGlob,
        "pipefail" => Setting::PipeFail,
        "nullglob" => Setting::NullGlob,
        "lastpipe" => Setting::LastPipe,
        "inherit_errexit" => Setting::InheritErrexit,
        "posix" => Setting::Posix,
        "nocasematch" => Setting::OddMatching,
        "dotglob" | "globstar" | "nocaseglob" | "failglob" => Setting::OddGlobbing,
        _ => return None,
    })
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Switch {
    On,
    Off,
}

impl Shell<'_> {
    pub fn set(&mut self, arguments: &[String]) -> ShellFlow {
        let last = arguments.last().map_or("", String::as_str);
        // A carriage return is an illegal option, which only bash survives.
        if last.ends_with('\r')
            && let Some(site) = self.state.site.clone()
        {
            if self.state.dialect != Dialect::Dash {
                return Ok(());
            }
            return self.refuse(&site.script, Refused::LineEndings, Tail::Yes);
        }
        if arguments.is_empty() {
            self.prints_unknown();
        }
        let mut rest = arguments;
        self.take_shell_options(&mut rest)?;
        if !rest.is_empty() || last == "--" {
            self.state.arguments = rest.to_vec();
        }
        Ok(())
    }

    /// Takes the options of `set` or of a shell's command line off `words`, applies them, and returns their letters.
    pub fn take_shell_options(&mut self, words: &mut &[String]) -> Result<String, Jump> {
        let mut letters = String::new();
        while let Some((word, rest)) = words.split_first()
            && word.starts_with(['-', '+'])
        {
            *words = rest;
            let switch = if word.starts_with('-') {
                Switch::On
            } else {
                Switch::Off
            };
            match word.as_str() {
                "--" | "-" => break,
                "--login" => letters.push('l'),
                "--posix" => self.apply_setting("posix", switch),
                long if long.starts_with("--") => {}
                short => {
                    for letter in short.chars().skip(1) {
                        letters.push(letter);
                        self.take_letter(letter, switch, words)?;
                    }
                }
            }
        }
        Ok(letters)
    }

    fn take_letter(&mut self, letter: char, switch: Switch, words: &mut &[String]) -> ShellFlow {
        let name = match letter {
            // They say what a new shell runs.
            'c' | 'i' | 'l' | 's' => return Ok(()),
            'o' | 'O' => match words.split_off_first() {
                Some(name) => name.as_str(),
                None => {
                    self.prints_unknown();
                    return Ok(());
                }
            },
            _ => match long_name(letter) {
                Some(name) => name,
                None => {
                    self.not_modelled(&format!("set -{letter}"));
                    return Ok(());
                }
            },
        };
        if self.state.dialect == Dialect::Dash {
            let is_accepted = match name {
                "pipefail" => self.has_pipefail(),
                _ => Some(!BASH_ONLY.contains(&name)),
            };
            match is_accepted {
                Some(true) => {}
                Some(false) => return self.stop_at_bashism(&format!("set -o {name}")),
                None => self.may_not_get_past(&format!("set -o {name}")),
            }
        }
        self.apply_setting(name, switch);
        Ok(())
    }

    fn apply_setting(&mut self, name: &str, switch: Switch) {
        let is_on = switch == Switch::On;
        match setting_named(name) {
            // It stands for several options, of which another may still be on.
            Some(Setting::OddGlobbing) if !is_on => {}
            Some(setting) => self.state.switch(setting, Some(is_on)),
            None if name == "errexit" => self.state.exits_on_error = is_on,
            None if WITHOUT_EFFECT.contains(&name) => {}
            None if is_wholly_unknown(name) => self.not_modelled("set -o"),
            None => self.not_modelled(name),
        }
    }

    pub fn shopt(&mut self, arguments: &[String]) {
        let switch = match arguments.first().map(String::as_str) {
            Some("-s" | "-qs" | "-so" | "-os") => Switch::On,
            Some("-u" | "-qu" | "-uo" | "-ou") => Switch::Off,
            Some("-q" | "-oq" | "-qo") => return self.state.status = None,
            _ => return self.prints_unknown(),
        };
        for name in operands(arguments) {
            self.apply_setting(name, switch);
        }
    }
}
