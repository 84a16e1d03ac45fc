//! Which shell a binary is, and what becomes of a script that asks more of it than it has.

use super::interpreter::{COMMAND_NOT_FOUND, Jump, Shell, ShellFlow, Tail};
use super::modes::Dialect;
use super::{Refusal, Refused};
use crate::base::paths;
use crate::interpret::Guard;

/// A shell ends with this status at an error in the script itself.
const MISUSE: u8 = 2;

impl Shell<'_> {
    fn has_mark(&self, shell_path: &str, mark: &str) -> bool {
        let elf = self.files().file(shell_path).and_then(|file| file.elf());
        elf.is_some_and(|elf| elf.marks.iter().any(|found| found.starts_with(mark)))
    }

    pub fn dialect_of(&self, shell_path: &str) -> Dialect {
        let programs = self.context.programs;
        let real = self.files().real_path(shell_path).unwrap_or_default();
        match paths::file_name(&real) {
            "busybox" => Dialect::BusyBox,
            "bash" => Dialect::Bash,
            _ if paths::file_name(shell_path) == "bash" => Dialect::Bash,
            _ if programs.bash_like.matches(paths::file_name(shell_path)) => Dialect::Other,
            "dash" => Dialect::Dash,
            // A copy or a hard link. bash and BusyBox both have `pipefail`.
            "sh" if !self.has_mark(&real, &programs.pipefail_mark) => Dialect::Dash,
            _ if self.has_mark(&real, &programs.dash_mark) => Dialect::Dash,
            _ => Dialect::Other,
        }
    }

    /// Distributions have patched it into dash, so the binary's table of options tells, and no version does.
    pub fn has_pipefail(&self) -> Option<bool> {
        let programs = self.context.programs;
        if self.has_mark(&self.state.shell, &programs.pipefail_mark) {
            Some(true)
        } else if self.has_mark(&self.state.shell, &programs.dash_mark) {
            Some(false)
        } else {
            None
        }
    }

    fn lacking(&self) -> Refused {
        let dialect = match self.state.dialect {
            Dialect::BusyBox => "BusyBox",
            _ => "dash",
        };
        Refused::NotInShell {
            shell: self.state.shell.clone(),
            dialect,
        }
    }

    /// The shell ends at something of bash's that it lacks.
    pub fn stop_at_bashism(&mut self, feature: &str) -> ShellFlow {
        self.stop(feature, self.lacking())
    }

    /// The shell ends at an error in the script, which no `if` or `||` catches.
    pub fn stop(&mut self, name: &str, why: Refused) -> ShellFlow {
        let state = &self.state;
        let guard = if state.is_undecided {
            Guard::Undecided
        } else if state.is_caught {
            Guard::CaughtCall
        } else if state.parent_survives {
            Guard::CaughtImport
        } else {
            Guard::None
        };
        self.record_fault(name, why, guard);
        self.state.status = match self.state.dialect {
            Dialect::Dash | Dialect::BusyBox => Some(MISUSE),
            Dialect::Bash | Dialect::Other => None,
        };
        Err(Jump::Exit)
    }

    /// A command of bash's is not found. Where that is tested, the script takes the wrong turn.
    pub fn miss_bash_command(&mut self, name: &str, tail: Tail) -> ShellFlow {
        let guard = match self.guard(tail) {
            // A script may try one, to learn which shell it has. `[[` is never just tried.
            Guard::CaughtCall if name == "[[" => Guard::CaughtImport,
            guard => guard,
        };
        self.record_fault(name, self.lacking(), guard);
        self.state.status = Some(COMMAND_NOT_FOUND);
        if guard == Guard::None {
            return Err(Jump::Exit);
        }
        Ok(())
    }

    /// dash's `[` rejects `==`, which reads as "no".
    pub fn miss_double_equals(&mut self) {
        self.record_fault("==", self.lacking(), Guard::CaughtImport);
        self.state.status = Some(MISUSE);
    }

    fn record_fault(&mut self, name: &str, why: Refused, guard: Guard) {
        self.run.refusals.push(Refusal {
            name: name.to_owned(),
            why,
            site: self.state.site.clone().map(|site| (site.script, site.line)),
            guard,
        });
    }
}
