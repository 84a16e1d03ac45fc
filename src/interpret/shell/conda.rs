//! `conda activate` and `conda run`. The real ones ask conda's Python what to do, so their effect is modelled here.

use super::Refused;
use super::exec::ExecCaller;
use super::interpreter::{Shell, ShellFlow, Tail};
use super::options::{operands, take_option};
use super::values::is_known;
use crate::base::paths;
use crate::gap::GapKind;

const BASE: &str = "base";
const RUN_OPTIONS_WITH_VALUE: [&str; 10] = [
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
    pub fn conda(&mut self, name: &str, arguments: &[String], tail: Tail) -> Option<ShellFlow> {
        let (action, rest) = arguments.split_first()?;
        if !self.context.programs.conda.matches(paths::file_name(name)) {
            return None;
        }
        self.state.status = Some(0);
        match action.as_str() {
            "activate" => Some(self.activate(operands(rest).next(), Tail::No)),
            "deactivate" => Some(Ok(())),
            // The shell hook only defines the `conda` function, which this module stands in for.
            hook if hook.starts_with("shell") => Some(Ok(())),
            "run" => Some(self.conda_run(rest, tail)),
            _ => None,
        }
    }

    fn conda_run(&mut self, mut words: &[String], tail: Tail) -> ShellFlow {
        let mut environment = None;
        let mut folder = None;
        while let Some(option) =
            take_option(&mut words, |name| RUN_OPTIONS_WITH_VALUE.contains(&name))
        {
            match option.name {
                "-n" | "--name" | "-p" | "--prefix" => environment = option.value,
                "--cwd" => folder = option.value,
                _ => {}
            }
        }
        self.subshell(tail, |shell| {
            if folder.is_some() {
                shell.change_folder_physically(folder);
            }
            shell.activate(environment, tail)?;
            shell.exec(words, ExecCaller::Shell, tail)
        })
    }

    fn activate(&mut self, environment: Option<&str>, tail: Tail) -> ShellFlow {
        let environment = environment.filter(|name| !name.is_empty()).unwrap_or(BASE);
        let Some(prefix) = self.prefix_of(environment) else {
            if is_known(environment) && environment != BASE {
                return self.refuse(environment, Refused::NoEnvironment, tail);
            }
            self.gap(GapKind::UnknownEnvironment, None);
            return Ok(());
        };
        let old_path = self.state.get("PATH").unwrap_or_default();
        self.state
            .export("PATH", format!("{prefix}/bin:{old_path}"));
        self.state
            .export("CONDA_DEFAULT_ENV", environment.to_owned());
        self.run_activation(&prefix)
    }

    /// The folder of an environment that is given by name or by path.
    fn prefix_of(&self, environment: &str) -> Option<String> {
        if environment.contains('/') {
            return self.files().real_path(&self.state.absolute(environment));
        }
        let mut prefixes = self.context.conda_prefixes.iter();
        if environment == BASE {
            return prefixes
                .find(|prefix| !paths::parent(prefix).ends_with("/envs"))
                .cloned();
        }
        prefixes
            .find(|prefix| paths::file_name(prefix) == environment)
            .cloned()
    }

    /// Sources the environment's `activate.d` scripts.
    pub fn run_activation(&mut self, prefix: &str) -> ShellFlow {
        self.state.export("CONDA_PREFIX", prefix.to_owned());
        let was_undecided = self.state.is_undecided;
        let scripts = self
            .files()
            .glob(&format!("{prefix}/etc/conda/activate.d/*.sh"));
        // Packages write these, and what they fail to find is no fault of the command.
        let flow = self.tested(|shell| {
            for script in scripts {
                shell.source(&[script])?;
            }
            Ok(())
        });
        self.state.is_undecided = was_undecided;
        self.state.status = Some(0);
        flow
    }
}
