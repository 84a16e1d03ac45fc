//! The programs with which scripts work out paths. Each gives `None` for an option or an input that is not followed.

use super::disk::{Doubt, TEMP_FOLDER};
use super::effects::ACCOUNT_FILES;
use super::files::Hindrance;
use super::interpreter::Shell;
use super::invocation::Invocation;
use super::sort::sort;
use super::state::LONGEST_VALUE;
use super::values::{is_known, unknown};
use crate::base::paths;
use crate::tree::NodeKind;

/// What a utility prints, and its exit status.
struct Reply {
    output: String,
    status: u8,
}

impl Reply {
    fn text(output: String) -> Self {
        Self { output, status: 0 }
    }

    fn line(text: &str) -> Self {
        Self::text(format!("{text}\n"))
    }

    fn failure() -> Self {
        Self {
            output: String::new(),
            status: 1,
        }
    }
}

fn only_operand<'w>(call: &Invocation<'w>) -> Option<&'w str> {
    match call.operands[..] {
        [operand] => Some(operand),
        _ => None,
    }
}

/// An unknown part of the last name may hold slashes.
fn last_name(path: &str) -> Option<&str> {
    Some(paths::file_name(path.trim_end_matches('/'))).filter(|name| is_known(name))
}

fn dirname(arguments: &[String]) -> Option<Reply> {
    let path = only_operand(&Invocation::parse(arguments, "")?)?;
    let name = last_name(path)?;
    let folder = path.trim_end_matches('/').strip_suffix(name)?;
    Some(Reply::line(match folder.trim_end_matches('/') {
        "" if path.starts_with('/') => "/",
        "" => ".",
        folder => folder,
    }))
}

fn basename(arguments: &[String]) -> Option<Reply> {
    let (path, suffix) = match Invocation::parse(arguments, "")?.operands[..] {
        [path] => (path, ""),
        [path, suffix] if is_known(suffix) => (path, suffix),
        _ => return None,
    };
    let name = last_name(path)?;
    Some(Reply::line(match name.strip_suffix(suffix) {
        _ if name.is_empty() && !path.is_empty() => "/",
        Some("") | None => name,
        Some(stem) => stem,
    }))
}

impl Shell<'_> {
    /// Runs a utility. `None` for another program, or where what it does is not known.
    pub fn utility(&mut self, name: &str, arguments: &[String]) -> Option<()> {
        let words: Vec<&str> = arguments.iter().map(String::as_str).collect();
        let reply = match (name, &words[..]) {
            ("true", []) => Reply::text(String::new()),
            ("false", []) => Reply::failure(),
            ("dirname", _) => dirname(arguments)?,
            ("basename", _) => basename(arguments)?,
            ("pwd", []) => self.canonical(".", 'e')?,
            ("realpath", _) => self.realpath(arguments)?,
            ("readlink", _) => self.readlink(arguments)?,
            ("uname", [] | ["-s"]) => Reply::line("Linux"),
            ("uname", ["-m"]) | ("arch", []) => Reply::line(self.context.machine),
            ("id", ["-u"]) => Reply::line(&self.user_id()),
            ("id", ["-un" | "-nu"] | ["-u", "-n"]) | ("whoami", []) => self.user_name()?,
            // Only its success is known.
            ("getent", ["passwd", key]) if self.files().has_account(key) => Reply::text(unknown()),
            ("sort", _) => {
                let sorted = sort(&self.state, arguments)?;
                self.state.input = Some(String::new());
                Reply::text(sorted)
            }
            ("mktemp", [] | ["-d"]) if self.state.get("TMPDIR").is_none() => {
                self.mktemp();
                return Some(());
            }
            ("cat", _) => self.cat(arguments)?,
            ("which", _) => self.which(arguments)?,
            _ => return None,
        };
        self.state.print(&reply.output);
        self.state.status = Some(reply.status);
        Some(())
    }

    fn user_name(&self) -> Option<Reply> {
        if self.disk.doubts(Doubt::Rewritten, ACCOUNT_FILES[0]) {
            return None;
        }
        Some(Reply::line(&self.files().account_name(&self.user_id())?))
    }

    /// Only where the new file lies is known, which keeps what is done to it from putting others in doubt.
    fn mktemp(&mut self) {
        self.disk.doubt(&[Doubt::Added], TEMP_FOLDER);
        self.state
            .print(&format!("{TEMP_FOLDER}/tmp.{}\n", unknown()));
        self.state.status = None;
    }

    /// BusyBox's utilities lack some options.
    fn is_busybox(&self, name: &str) -> bool {
        matches!(self.find_program(name), Ok(Some(path)) if self.disk.real(&path).ends_with("/busybox"))
    }

    fn cat(&mut self, arguments: &[String]) -> Option<Reply> {
        let call = Invocation::parse(arguments, "")?;
        if call.operands.is_empty() {
            return self
                .state
                .input
                .as_mut()
                .map(std::mem::take)
                .map(Reply::text);
        }
        let mut reply = Reply::text(String::new());
        for operand in call.operands {
            match self.read_file(&self.path_of(operand)) {
                Ok(Some(text)) if reply.output.len() + text.len() < LONGEST_VALUE => {
                    reply.output += &text
                }
                Ok(_) | Err(Hindrance::Unknown) => return None,
                Err(_) => reply.status = 1,
            }
        }
        Some(reply)
    }

    /// Unlike `command -v`, it knows no functions or built-ins.
    fn which(&self, arguments: &[String]) -> Option<Reply> {
        let name = only_operand(&Invocation::parse(arguments, "")?)?;
        match self.find_program(name) {
            Ok(Some(_)) if name.contains('/') && !name.starts_with('/') => None,
            Ok(path) => Some(Reply::line(&path?)),
            Err(why) if self.may_be_mended(name, &why) => None,
            Err(_) => Some(Reply::failure()),
        }
    }

    fn realpath(&self, arguments: &[String]) -> Option<Reply> {
        let letters = if self.is_busybox("realpath") {
            ""
        } else {
            "em"
        };
        let call = Invocation::parse(arguments, letters)?;
        self.canonical(
            only_operand(&call)?,
            call.letters.chars().last().unwrap_or('f'),
        )
    }

    fn readlink(&self, arguments: &[String]) -> Option<Reply> {
        let letters = if self.is_busybox("readlink") {
            "f"
        } else {
            "fem"
        };
        let call = Invocation::parse(arguments, letters)?;
        let operand = only_operand(&call)?;
        if let Some(letter) = call.letters.chars().last() {
            return self.canonical(operand, letter);
        }
        match self
            .look_at_entry(&self.path_of(operand))
            .map(|node| &node.kind)
        {
            Ok(NodeKind::Link(target)) => Some(Reply::line(target)),
            Err(Hindrance::Unknown) => None,
            _ => Some(Reply::failure()),
        }
    }

    /// The real path. With the option `e` all of it must exist, with `f` all but its last name, and with `m` none.
    fn canonical(&self, operand: &str, option: char) -> Option<Reply> {
        if operand.is_empty() {
            return Some(Reply::failure());
        }
        let path = self.path_of(operand);
        let real = self.disk.real(&path);
        if self.exists(&path, |_| true)? {
            return Some(Reply::line(&real));
        }
        // The programs differ on what goes through an absent name, a dangling link or a closed folder.
        if self.files().entry(&path).is_some()
            || path.ends_with(['/', '.'])
            || path.contains("/../")
        {
            return None;
        }
        let has_folder = self.exists(paths::parent(&path), |node| node.is_folder())?;
        Some(match option {
            'm' => Reply::line(&real),
            'f' if has_folder => Reply::line(&real),
            _ => Reply::failure(),
        })
    }
}
