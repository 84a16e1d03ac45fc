//! The modules that a program opens as it starts, because its own configuration names them.

use std::sync::Arc;

use super::listed::Listed;
use super::modules::{Module, Modules};
use super::{nginx, php};
use crate::base::paths;
use crate::elf::Elf;
use crate::gap::{Gap, GapKind, Subject};
use crate::interpret::shell::{Launch, UNKNOWN};
use crate::loader::{Mode, Object, ObjectId};
use crate::model::Target;
use crate::simulate::entry::{EntryPoint, Invocation, Purpose, Reliance};
use crate::simulate::recorder::{Dlopen, Recorder};
use crate::simulate::trace::{Action, Context, Evidence, MetGap, Risk, Role};

#[derive(Clone, Copy, PartialEq, Eq)]
enum ModuleHost {
    Php,
    Nginx,
}

impl ModuleHost {
    fn of(target: &Target, elf: &Elf) -> Option<Self> {
        let known = &target.catalog.module_hosts;
        if elf.marks.contains(&known.php.export) {
            return Some(Self::Php);
        }
        if elf.marks.contains(&known.nginx.export) {
            return Some(Self::Nginx);
        }
        None
    }

    fn modules(self, target: &Target, program: &Object, entry: &EntryPoint) -> Modules {
        let arguments = match &entry.invocation {
            Some(invocation) => &invocation.arguments[..],
            None => &[],
        };
        match self {
            Self::Php => php::modules(target, program, arguments),
            Self::Nginx => nginx::modules(target, program, arguments),
        }
    }
}

/// How the launch bears on the program's modules. `None` for a program that has none.
pub fn invocation(target: &Target, launch: &Launch) -> Option<Arc<Invocation>> {
    let host = ModuleHost::of(target, target.tree.file(&launch.program)?.elf()?)?;
    let has_unknown_variable = host == ModuleHost::Php
        && php::VARIABLES
            .iter()
            .filter_map(|name| launch.variables.get(*name))
            .any(|value| value.contains(UNKNOWN));
    // An unknown word may be an option that names another configuration.
    let has_unknown_word = launch
        .arguments
        .iter()
        .any(|word| word.starts_with(UNKNOWN));
    Some(Arc::new(Invocation {
        arguments: launch.arguments.clone(),
        changed_paths: launch.added_paths.clone(),
        is_certain: !has_unknown_variable && !has_unknown_word && !launch.may_follow_installer,
    }))
}

/// Opens the modules of the process's program. They stay, and each sees the symbols of those before it.
pub fn open_modules(recorder: &mut Recorder, entry: &EntryPoint) {
    let target = recorder.process.target;
    let Some(program) = recorder.process.objects.get(ObjectId::PROGRAM) else {
        return;
    };
    let Some(host) = ModuleHost::of(target, &program.elf) else {
        return;
    };
    let mut modules = host.modules(target, program, entry);
    if is_wanted(entry) && !modules.unknown.is_empty() {
        modules.unknown.sort();
        modules.unknown.dedup();
        let subject = Subject {
            names: modules.unknown.clone(),
            ..Subject::file(&program.path)
        };
        recorder.gaps.push(MetGap {
            gap: Gap::new(GapKind::UnknownConfiguration, subject),
            risk: Risk::NoLoad,
        });
    }
    for listed in listed(target, entry, &modules) {
        recorder.dlopen(Dlopen {
            action: Action::Plugin,
            context: Context {
                evidence: Evidence::Configuration,
                ..Context::followed(listed.role, Purpose::Plugin(Reliance::Full))
            },
            caller: ObjectId::PROGRAM,
            names: &listed.names,
            mode: Mode {
                global: true,
                // It depends on the build of PHP, so the flag that fails least is taken.
                lazy: host == ModuleHost::Php,
                ..Mode::default()
            },
            // What needs a module that fails would only repeat its fault.
            goes_on: true,
        });
    }
}

/// What [`open_modules`] opens.
pub fn of(target: &Target, program: &Object, entry: &EntryPoint) -> Vec<Listed> {
    match ModuleHost::of(target, &program.elf) {
        Some(host) => listed(target, entry, &host.modules(target, program, entry)),
        None => Vec::new(),
    }
}

/// Whether the target is there to run it. Another program may be given any configuration by whoever starts it.
fn is_wanted(entry: &EntryPoint) -> bool {
    entry.is_command || entry.is_own
}

fn listed(target: &Target, entry: &EntryPoint, modules: &Modules) -> Vec<Listed> {
    let mut sources = modules.sources.iter();
    let is_settled = is_wanted(entry)
        && entry
            .invocation
            .as_ref()
            .is_none_or(|known| known.is_certain)
        && !sources.any(|path| may_change(target, entry, path));
    let mut listed = Vec::new();
    for module in &modules.named {
        listed.push(Listed {
            names: vec![module.path.clone()],
            role: role(
                module,
                is_settled && !may_change(target, entry, &module.path),
            ),
            why: format!("{} names it", module.named_by),
            by_libc: false,
            is_chosen: false,
        });
    }
    listed
}

fn role(module: &Module, is_settled: bool) -> Role {
    if module.is_built_in {
        return Role::Recommended;
    }
    if is_settled {
        Role::Required
    } else {
        Role::Configured
    }
}

/// Whether a mount or the command's script may have put something else at the path.
fn may_change(target: &Target, entry: &EntryPoint, path: &str) -> bool {
    let real = target.tree.as_real_as_possible(path);
    let changed = match &entry.invocation {
        Some(invocation) => &invocation.changed_paths[..],
        None => &[],
    };
    let mut places = changed.iter().chain(&target.startup.volumes);
    places.any(|place| {
        [path, &real]
            .iter()
            .any(|path| path == place || paths::below(path, place).is_some())
    })
}
