//! Builds one part of a finding. A rule starts a part for each symptom, and `group.rs` joins those with one cause.

use super::{Remedy, describe};
use crate::base::paths;
use crate::base::text::Name;
use crate::diagnose::{Problem, ProblemKind};
use crate::finding::{Detail, Finding, Fix, Link, LinkKind, SearchStep};
use crate::interpret::shell::Refusal;
use crate::judge::{Effect, Facts, Severity, StepFacts, Verdict, judge};
use crate::loader::{LoadId, ObjectId};
use crate::model::Target;
use crate::simulate::{Context, Priority, Purpose, Role, Step, Trace, listed_plugin};

#[derive(Clone)]
pub struct FindingBuilder {
    facts: Facts,
    /// The file or setting to blame.
    pub path: String,
    /// What ignores match and fingerprints are made of. The first is the subject that the reader is shown.
    pub names: Vec<String>,
    pub(super) message: String,
    /// Parts of one package are joined unless this differs.
    pub(super) split: String,
    /// The package that it is grouped by, where that is not the recorded owner of `path`.
    pub(super) package: Option<String>,
    /// The folder or file that the image's user may not use, where that is the cause.
    pub(super) obstacle: Option<String>,
    pub(super) entries: Vec<Name>,
    pub(super) priority: Priority,
    pub(super) chain: Vec<Link>,
    pub(super) details: Vec<Detail>,
    pub(super) search: Vec<SearchStep>,
    pub fixes: Vec<Fix>,
    pub remedy: Option<Remedy>,
}

impl FindingBuilder {
    pub fn new(facts: Facts, path: &str, message: String) -> Self {
        Self {
            facts,
            path: path.to_owned(),
            names: Vec::new(),
            message,
            split: String::new(),
            package: None,
            obstacle: None,
            entries: Vec::new(),
            priority: Priority::default(),
            chain: Vec::new(),
            details: Vec::new(),
            search: Vec::new(),
            fixes: Vec::new(),
            remedy: None,
        }
    }

    /// For what a step that succeeds has got wrong; `None` where this entry point does not answer for the step.
    pub fn of_step(step: &Step, effect: Effect, path: &str, message: String) -> Option<Self> {
        let facts = Facts::Step(StepFacts::new(step.context, effect));
        judge(&facts)?;
        Some(Self::new(facts, path, message))
    }

    /// For what the image's command cannot start.
    pub fn of_refusal(target: &Target, refusal: &Refusal, message: String) -> Self {
        let context = Context {
            guard: refusal.guard,
            ..Context::followed(Role::Required, Purpose::EntryPoint)
        };
        let facts = Facts::Step(StepFacts::new(context, Effect::Absent));
        let command = target.command_name().unwrap_or_default();
        let mut path = &refusal.name;
        let mut chain = vec![Link {
            name: command.clone(),
            kind: LinkKind::Entry,
            fails: false,
        }];
        if let Some((script, line)) = &refusal.site {
            path = script;
            chain.push(Link {
                name: format!("{script}:{line}"),
                kind: LinkKind::Import,
                fails: false,
            });
        }
        let mut part = Self::new(facts, path, message)
            .name(&refusal.name)
            .of_command();
        part.entries = vec![command.into()];
        part.chain = chain;
        part
    }

    /// Starts from a problem, with its entry points, its chain and its search.
    pub fn of_problem(target: &Target, problem: &Problem, message: String) -> Self {
        let part = Self::new(problem.facts.clone(), &problem.path, message);
        let mut part = match &problem.kind {
            ProblemKind::Load { load, cause } => part
                .at_load(target, &problem.trace, *load)
                .name(&target.show(&problem.name))
                .split_by(cause.file().map(paths::parent).unwrap_or_default()),
            _ => part.at_object(&problem.trace, problem.object),
        };
        part.entries.clone_from(&problem.entries);
        part.of_listed_plugin(target, problem)
            .detail("tried", describe::alternatives(target, problem))
            .detail("then", problem.raised().map(|raised| raised.text.clone()))
    }

    /// Where the problem keeps a plugin from loading that configuration names, says which and why.
    fn of_listed_plugin(mut self, target: &Target, problem: &Problem) -> Self {
        let Some(step) = problem.step.map(|step| &problem.trace.steps[step]) else {
            return self;
        };
        // The rules for a plugin that is not found give the cause themselves.
        if !step.has_file() {
            return self;
        }
        let Some(plugin) = listed_plugin(target, &problem.trace, step) else {
            return self;
        };
        let name = paths::file_name(plugin.names.first().map_or("", String::as_str));
        // Its caller has no other, so it must not be lost among the unused files of its package.
        if plugin.is_chosen {
            self.split.push_str(name);
        }
        self.detail("plugin", format!("{name}: {}", plugin.why))
    }

    /// The same for a problem that the process meets only in a what-if, and avoids as it is configured.
    pub fn of_avoided_problem(target: &Target, problem: &Problem, message: String) -> Self {
        Self {
            facts: problem.facts_if_avoided(),
            ..Self::of_problem(target, problem, message)
        }
    }

    /// What the judge makes of its facts; `None` where there is nothing to report.
    pub fn verdict(&self) -> Option<Verdict> {
        judge(&self.facts)
    }

    pub fn severity(&self) -> Option<Severity> {
        Some(self.verdict()?.severity)
    }

    /// Marks it as something that the image's command cannot do without.
    pub fn of_command(mut self) -> Self {
        self.priority = Priority::Command;
        self
    }

    /// For a finding from [`Self::of_refusal`], where it is the image's HEALTHCHECK that is refused.
    pub fn of_health_check(mut self) -> Self {
        const NAME: &str = "HEALTHCHECK";
        self.message = self
            .message
            .replace("the image's command", "the image's HEALTHCHECK");
        self.entries = vec![NAME.into()];
        if let Some(first) = self.chain.first_mut() {
            NAME.clone_into(&mut first.name);
        }
        self.split_by(NAME)
    }

    pub fn at_path(mut self, path: &str) -> Self {
        path.clone_into(&mut self.path);
        self
    }

    /// Shows the way from the entry point to the load, and where the load searched.
    pub fn at_load(self, target: &Target, trace: &Trace, load: LoadId) -> Self {
        let mut part = self.in_process(trace, Some(load));
        part.search = describe::looks(target, trace, &trace.loads[load]);
        part
    }

    /// Shows the way from the entry point to the object.
    pub fn at_object(self, trace: &Trace, object: ObjectId) -> Self {
        let load = trace.objects.get(object).and_then(|object| object.load);
        self.in_process(trace, load)
    }

    fn in_process(mut self, trace: &Trace, load: Option<LoadId>) -> Self {
        self.entries = vec![trace.entry.name.clone()];
        self.priority = trace.priority;
        self.chain = describe::chain(trace, load);
        self
    }

    /// For what an entry point meets in a process of which there is no trace.
    pub fn in_entry(mut self, entry: &Name) -> Self {
        self.entries = vec![entry.clone()];
        self.chain = vec![Link {
            name: entry.to_string(),
            kind: LinkKind::Entry,
            fails: true,
        }];
        self
    }

    /// Takes the entry points and the chain of a finding in another installation.
    pub fn with_entries_of(mut self, other: &Finding) -> Self {
        self.entries = other
            .entries
            .iter()
            .map(|entry| entry.as_str().into())
            .collect();
        self.chain.clone_from(&other.chain);
        self
    }

    /// Makes it a fault of the file alone, whoever starts it.
    pub fn without_entries(mut self) -> Self {
        self.entries.clear();
        self.chain.clear();
        self.priority = Priority::default();
        self
    }

    pub fn name(mut self, name: &str) -> Self {
        self.names.push(name.to_owned());
        self
    }

    pub fn names<T: AsRef<str>>(mut self, names: impl IntoIterator<Item = T>) -> Self {
        self.names
            .extend(names.into_iter().map(|name| name.as_ref().to_owned()));
        self
    }

    /// Groups a Python source with its whole package. Otherwise its folder counts, as stored fingerprints have it.
    pub fn with_its_package(mut self, target: &Target) -> Self {
        self.package = target
            .package_of(&self.path)
            .map(|package| package.name.clone());
        self
    }

    /// Keeps it apart from the parts of the same package that have another `split`.
    pub fn split_by(mut self, split: &str) -> Self {
        split.clone_into(&mut self.split);
        self
    }

    /// States that `obstacle` is closed to the user. All that it blocks becomes one finding, across packages and rules.
    pub fn blocked_by(mut self, obstacle: &str) -> Self {
        self.obstacle = Some(obstacle.to_owned());
        self
    }

    /// Adds a labelled line, unless `text` is `None`.
    pub fn detail(mut self, label: &'static str, text: impl Into<Option<String>>) -> Self {
        if let Some(text) = text.into() {
            self.details.push(Detail { label, text });
        }
        self
    }

    pub fn remedy(mut self, remedy: impl Into<Option<Remedy>>) -> Self {
        self.remedy = remedy.into();
        self
    }

    /// Something to do that has not been checked.
    pub fn advise(mut self, text: impl Into<Option<String>>) -> Self {
        if let Some(text) = text.into() {
            self.fixes.push(Fix {
                text,
                checked: false,
                steps: Vec::new(),
            });
        }
        self
    }

    /// Something to do that has been tried.
    pub fn checked(mut self, text: String) -> Self {
        self.fixes.push(Fix {
            text,
            checked: true,
            steps: Vec::new(),
        });
        self
    }
}
