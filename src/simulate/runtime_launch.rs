//! The launch of a runtime whose code is not followed, such as Node or Java: what it is told to run, and whether that
//! is there.

use super::refusal::refusal;
use crate::base::paths;
use crate::base::secret::Redacted;
use crate::catalog::Language;
use crate::gap::{Gap, GapKind, Subject};
use crate::interpret::Guard;
use crate::interpret::shell::{Launch, Refused, Run, UNKNOWN};
use crate::model::Target;

pub struct RuntimeLaunch<'a> {
    pub language: &'a Language,
    pub launch: &'a Launch,
    /// Those before the first operand, as far as they could be read.
    pub options: Vec<RuntimeOption<'a>>,
    pub main: RuntimeMain,
}

pub struct RuntimeOption<'a> {
    pub name: &'a str,
    /// Only an option that the catalog lists as `valued` has one.
    pub value: Option<&'a str>,
}

/// What a runtime is told to run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum RuntimeMain {
    /// A script, a jar or an assembly, as it is named. It need not exist.
    File(String),
    /// An operand that names no file, such as a class.
    Name(String),
    /// It prints its version, or reads its input.
    Nothing,
    Unknown,
}

impl<'a> RuntimeLaunch<'a> {
    /// The runtimes that a command may start, in order.
    pub fn all(target: &'a Target, run: &'a Run) -> impl Iterator<Item = Self> {
        run.launches
            .iter()
            .filter_map(|launch| Self::of(target, launch))
    }

    /// `None` for any other program.
    pub fn of(target: &'a Target, launch: &'a Launch) -> Option<Self> {
        let real = target.tree.real_path(&launch.program)?;
        for language in &target.catalog.languages {
            let mut runtime = Self {
                language,
                launch,
                options: Vec::new(),
                main: RuntimeMain::Unknown,
            };
            // The real name decides, since a link that is called `node` may lead to another runtime or a version manager.
            if language.programs.matches(paths::file_name(&real)) {
                runtime.main = runtime.read_arguments();
                return Some(runtime);
            }
            if let Some(launcher) = &language.launcher
                && target.tree.file(&(real.clone() + &launcher.mark)).is_some()
            {
                runtime.main = RuntimeMain::File(real + &launcher.main);
                return Some(runtime);
            }
        }
        None
    }

    /// Whether the command fails if this process does.
    pub fn is_vital(&self) -> bool {
        self.launch.is_final || self.launch.guard == Guard::None
    }

    /// The path of the file that it is told to run, as real as it can be.
    pub fn main_path(&self, target: &Target) -> Option<String> {
        let RuntimeMain::File(name) = &self.main else {
            return None;
        };
        let path = paths::join(&self.launch.folder, name);
        Some(target.tree.as_real_as_possible(&path))
    }

    /// The value of the last of these options.
    pub fn value_of(&self, names: &[&str]) -> Option<&'a str> {
        let mut options = self.options.iter();
        options.rfind(|option| names.contains(&option.name))?.value
    }

    fn has_any(&self, names: &[String]) -> bool {
        let mut options = self.options.iter();
        options.any(|option| is_among(option.name, names))
    }

    fn read_arguments(&mut self) -> RuntimeMain {
        let language = self.language;
        let mut words = self.launch.arguments.iter().peekable();
        words.next_if(|word| language.verbs.contains(word));
        while let Some(word) = words.next() {
            let (name, attached) = match word.split_once('=') {
                Some((name, value)) => (name, Some(value)),
                None => (word.as_str(), None),
            };
            // A part that is not known may stand for any number of words.
            let is_unfollowed = word.contains(UNKNOWN)
                || language.unfollowed.matches(word)
                || language.unfollowed.matches(name);
            if is_unfollowed {
                return RuntimeMain::Unknown;
            }
            if !word.starts_with('-') {
                return self.operand(word);
            }
            if language.stops.contains(word) {
                return RuntimeMain::Nothing;
            }
            if is_among(name, &language.valued) {
                let value = attached.or_else(|| words.next().map(String::as_str));
                self.options.push(RuntimeOption { name, value });
            } else if attached.is_some() || language.flags.matches(word) {
                self.options.push(RuntimeOption {
                    name: word,
                    value: None,
                });
            } else {
                return RuntimeMain::Unknown;
            }
        }
        RuntimeMain::Nothing
    }

    fn operand(&self, word: &str) -> RuntimeMain {
        if word.is_empty() || word.contains("://") {
            return RuntimeMain::Unknown;
        }
        if self.language.files.matches(word) || self.has_any(&self.language.file_flags) {
            return RuntimeMain::File(word.to_owned());
        }
        RuntimeMain::Name(word.to_owned())
    }

    /// The files of which any one would do as the main one, whose path is `path`.
    fn candidates(&self, target: &Target, path: &str) -> Vec<String> {
        let mut candidates = vec![path.to_owned()];
        for ending in &self.language.endings {
            candidates.push(format!("{path}{ending}"));
        }
        if self.has_hook() {
            let folder = paths::parent(path);
            let name = paths::file_name(path);
            let stem = name.rsplit_once('.').map_or(name, |(stem, _)| stem);
            for sibling in target.tree.names_of(folder, stem) {
                candidates.push(paths::join(folder, sibling));
            }
            for index in target.tree.names_of(path, "index") {
                candidates.push(paths::join(path, index));
            }
        }
        candidates
    }

    fn has_hook(&self) -> bool {
        let hooks = &self.language.hooks;
        let variable = self.language.options_variable.as_ref();
        let preset = variable.and_then(|name| self.launch.variables.get(name));
        let mut words = preset.into_iter().flat_map(|text| text.split([' ', '=']));
        self.has_any(hooks) || words.any(|word| is_among(word, hooks))
    }
}

fn is_among(word: &str, names: &[String]) -> bool {
    names.iter().any(|name| name == word)
}

/// Tells `run` of each runtime that it cannot do without, and whose file is not there.
pub fn check_mains(target: &Target, run: &mut Run) {
    let mut refusals = Vec::new();
    let mut gaps = Vec::new();
    for runtime in RuntimeLaunch::all(target, run).filter(RuntimeLaunch::is_vital) {
        let (RuntimeMain::File(name), Some(path)) = (&runtime.main, runtime.main_path(target))
        else {
            continue;
        };
        let candidates = runtime.candidates(target, &path);
        if candidates
            .iter()
            .any(|path| target.tree.file(path).is_some())
        {
            continue;
        }
        let launch = runtime.launch;
        if candidates
            .iter()
            .any(|path| may_be_added(target, launch, path))
        {
            let shown = Redacted::program(name).to_string();
            gaps.push(Gap::new(GapKind::UnknownProgram, Subject::named(&shown)));
        } else if target.tree.is_folder(&path) {
            refusals.push(refusal(launch, name, Refused::IsFolder));
        } else {
            refusals.push(refusal(launch, name, Refused::Absent));
        }
    }
    run.refusals.extend(refusals);
    run.gaps.extend(gaps);
}

/// Whether the script, a program that it has run, a volume or the container runtime may bring the file.
fn may_be_added(target: &Target, launch: &Launch, path: &str) -> bool {
    let end = target.tree.link_end(path);
    let path = end.as_deref().unwrap_or(path);
    path.contains(UNKNOWN)
        || launch.may_follow_installer
        || matches!(paths::components(path).next(), Some("dev" | "proc" | "run"))
        || paths::is_within(path, &launch.added_paths)
        || paths::is_within(path, &target.startup.volumes)
}
