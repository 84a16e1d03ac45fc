//! The files of each process whose code a given CPU cannot run.

use std::sync::Arc;

use crate::base::paths;
use crate::catalog::Cpu;
use crate::elf::{CpuEvidence, CpuUse, Elf};
use crate::judge::CpuCertainty;
use crate::loader::ObjectId;
use crate::model::Target;
use crate::simulate::{Action, Reliance, Step, Trace};

pub struct CpuShortfall<'a> {
    pub trace: &'a Arc<Trace>,
    pub step: &'a Step,
    pub object: ObjectId,
    /// What the file uses and the CPU lacks, the surest first. Never empty.
    pub uses: Vec<&'a CpuUse>,
    pub certainty: CpuCertainty,
}

pub fn shortfalls<'a>(
    target: &Target,
    traces: &'a [Arc<Trace>],
    cpu: &Cpu,
) -> Vec<CpuShortfall<'a>> {
    let mut found = Vec::new();
    for trace in traces {
        if trace.objects.iter().all(|object| runs_on(&object.elf, cpu)) {
            continue;
        }
        let process = ProcessOnCpu { target, trace, cpu };
        // Native code that opens a plugin has chosen it, as MKL does with its kernels.
        let steps = trace.steps.iter();
        for step in steps.filter(|step| step.counts() && step.action != Action::Plugin) {
            found.extend(process.shortfalls_of(step));
        }
    }
    found
}

fn runs_on(elf: &Elf, cpu: &Cpu) -> bool {
    elf.arch != cpu.arch || elf.cpu.iter().all(|usage| cpu.has(&usage.feature))
}

struct ProcessOnCpu<'a, 't> {
    target: &'t Target,
    trace: &'a Arc<Trace>,
    cpu: &'t Cpu,
}

impl<'a> ProcessOnCpu<'a, '_> {
    fn shortfalls_of(&self, step: &'a Step) -> Vec<CpuShortfall<'a>> {
        let objects = self.objects_of(step);
        let mut found = Vec::new();
        for (index, &object) in objects.iter().enumerate() {
            let is_opened = index == 0;
            let uses = self.lacking(step, object, is_opened);
            let Some(surest) = uses.first() else {
                continue;
            };
            let certainty = if self.may_pick_another(step, objects[0]) {
                CpuCertainty::MayNotBePicked
            } else if surest.evidence == CpuEvidence::Throughout
                && !is_opened
                && !self.is_built_alike(objects[0])
            {
                CpuCertainty::CallerMayAsk
            } else {
                CpuCertainty::Runs
            };
            found.push(CpuShortfall {
                trace: self.trace,
                step,
                object,
                uses,
                certainty,
            });
        }
        found
    }

    /// The file that the step opens, and then all that it needs. Empty if it does not load, which is another finding.
    fn objects_of(&self, step: &Step) -> Vec<ObjectId> {
        let opened = match step.action {
            Action::Start => Some(ObjectId::PROGRAM),
            _ => step.outcomes.last().and_then(|outcome| outcome.object),
        };
        let mut objects = Vec::from_iter(opened.filter(|_| !step.failed()));
        let mut done = 0;
        while let Some(&object) = objects.get(done) {
            done += 1;
            for dependency in &self.trace.objects[object].dependencies {
                if !objects.contains(dependency) {
                    objects.push(*dependency);
                }
            }
        }
        objects
    }

    fn lacking(&self, step: &Step, object: ObjectId, is_opened: bool) -> Vec<&'a CpuUse> {
        let elf = &self.trace.objects[object].elf;
        if runs_on(elf, self.cpu) {
            return Vec::new();
        }
        let runs = |usage: &CpuUse| match usage.evidence {
            CpuEvidence::Initialiser | CpuEvidence::Throughout | CpuEvidence::GoLevel => true,
            CpuEvidence::ModuleInit => is_opened && matches!(step.action, Action::Import(_)),
            CpuEvidence::Main => object == ObjectId::PROGRAM,
        };
        let uses = elf.cpu.iter();
        uses.filter(|usage| runs(usage) && !self.cpu.has(&usage.feature))
            .collect()
    }

    /// Whether the file that is opened needs a newer CPU itself, so that it is no dispatcher for its libraries.
    fn is_built_alike(&self, opened: ObjectId) -> bool {
        !runs_on(&self.trace.objects[opened].elf, self.cpu)
    }

    /// Whether code that is not known decides if the file is used, and may have something else for this CPU.
    fn may_pick_another(&self, step: &Step, opened: ObjectId) -> bool {
        let path = &self.trace.objects[opened].path;
        // The loader takes such a copy only on a CPU that runs it.
        if path.contains("/glibc-hwcaps/") {
            return true;
        }
        if step.action == Action::Start {
            return !self.trace.entry.is_command && self.has_other_build(path);
        }
        if step.context.reliance() < Reliance::Full {
            return self.has_other_build(path);
        }
        if !step.context.is_undecided {
            return false;
        }
        let mut builds = Vec::new();
        for other in self
            .trace
            .steps
            .iter()
            .filter(|other| other.context.is_undecided)
        {
            let objects = self.objects_of(other);
            if objects
                .first()
                .is_some_and(|first| self.belong_together(&self.trace.objects[*first].path, path))
            {
                builds.push(objects);
            }
        }
        // With one build, the other side of the condition may do without native code.
        builds.dedup();
        builds.len() < 2
            || builds.iter().any(|objects| {
                objects
                    .iter()
                    .all(|id| runs_on(&self.trace.objects[*id].elf, self.cpu))
            })
    }

    /// Files without a package do if they share the folder above their own, as `avx2/libx.so` and `base/libx.so` do.
    fn belong_together(&self, a: &str, b: &str) -> bool {
        if self.target.owner(a).is_some() {
            return self.target.same_owner(a, b);
        }
        self.target.owner(b).is_none()
            && paths::parent(paths::parent(a)) == paths::parent(paths::parent(b))
    }

    /// Whether a file for this CPU has a name that starts alike, as `solver` and `solver_avx2` do, or the same name.
    fn has_other_build(&self, path: &str) -> bool {
        let name = paths::file_name(path);
        let core = name.trim_start_matches('_');
        let word = core.split(['.', '-', '_']).next().unwrap_or(core);
        let start = &name[..name.len() - core.len() + word.len()];
        let mut others = self.target.binaries.all.iter();
        others.any(|other| {
            paths::file_name(&other.path).starts_with(start)
                && self.belong_together(&other.path, path)
                && other.elf.arch == self.cpu.arch
                && runs_on(&other.elf, self.cpu)
        })
    }
}
