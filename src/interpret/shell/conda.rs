//! `conda activate` and `conda run`, which ask conda's own Python what to do.

use super::Refused;
use super::exec::Manner;
use super::state::{Flow, Shell, is_known, operands, split_option};
use crate::base::paths;
use crate::gap::GapKind;

/// The options of `run` that take a value.
const VALUED: [&str; 10] = [
    "-n",
    "--name",
    "-p",
    "--prefix",
    "--cwd",
    "-r",
    "--root-prefix",
    "-e",
    "--env",
    "--label",
];

impl Shell<'_> {
    /// `None` for any other command.
    pub fn conda(&mut self, name: &str, arguments: &[String], is_last: bool) -> Option<Flow> {
        let (action, mut rest) = arguments
            .split_first()
            .filter(|_| self.system.programs.conda.matches(paths::file_name(name)))?;
        self.state.status = Some(0);
        Some(match action.as_str() {
            "activate" => self.activate(operands(rest).next(), false),
            // A hook only defines the function that this stands in for.
            hook if hook == "deactivate" || hook.starts_with("shell") => Ok(()),
            "run" => {
                let (mut wanted, mut folder) = (None, None);
                while let Some((option, value, next)) =
                    split_option(rest, |own| VALUED.contains(&own))
                {
                    match option {
                        "-n" | "--name" | "-p" | "--prefix" => wanted = value,
                        "--cwd" => folder = value,
                        _ => {}
                    }
                    rest = next;
                }
                self.subshell(is_last, |shell| {
                    folder
                        .into_iter()
                        .for_each(|folder| shell.change_folder(Some(folder), true));
                    shell
                        .activate(wanted, is_last)
                        .and_then(|()| shell.exec(rest, Manner::Shell, is_last))
                })
            }
            _ => return None,
        })
    }

    fn activate(&mut self, wanted: Option<&str>, ends_shell: bool) -> Flow {
        let (wanted, prefixes) = (
            wanted.filter(|own| !own.is_empty()).unwrap_or("base"),
            self.system.conda_prefixes,
        );
        let is_named = |prefix: &&String| paths::parent(prefix).ends_with("/envs");
        let prefix = match wanted {
            "base" => prefixes.iter().find(|prefix| !is_named(prefix)).cloned(),
            path if path.contains('/') => self
                .system
                .surroundings
                .files()
                .real_path(&self.state.absolute(path)),
            name => prefixes
                .iter()
                .find(|prefix| paths::file_name(prefix) == name)
                .cloned(),
        };
        let Some(prefix) = prefix else {
            if is_known(wanted) && wanted != "base" {
                return self.refuse(wanted, Refused::NoEnvironment, ends_shell);
            }
            self.gap(GapKind::UnknownEnvironment, None);
            return Ok(());
        };
        let path = format!(
            "{prefix}/bin:{}",
            self.state.get("PATH").unwrap_or_default()
        );
        self.state.export("PATH", path);
        self.state.export("CONDA_DEFAULT_ENV", wanted.to_owned());
        self.run_activation(&prefix)
    }

    pub fn run_activation(&mut self, prefix: &str) -> Flow {
        self.state.export("CONDA_PREFIX", prefix.to_owned());
        let outer = (self.state.is_tested, self.state.is_undecided);
        // Packages write these, and what they fail to find is no fault of the command.
        self.state.is_tested = true;
        let scripts = self
            .system
            .surroundings
            .files()
            .glob(&format!("{prefix}/etc/conda/activate.d/*.sh"));
        let flow = scripts
            .into_iter()
            .try_for_each(|script| self.source(&[script]));
        (
            self.state.is_tested,
            self.state.is_undecided,
            self.state.status,
        ) = (outer.0, outer.1, Some(0));
        flow
    }
}
