//! A process with the record of its steps, while it runs.

use std::sync::Arc;

use index_vec::IndexVec;

use super::entry::Entry;
use super::trace::{Action, Context, Gap, Step, StepId, Trace};
use crate::footprint::Footprint;
use crate::loader::{Mode, ObjectId, Outcome, Process};
use crate::text::Name;

pub struct Recorder<'t> {
    pub process: Process<'t>,
    pub steps: IndexVec<StepId, Step>,
    pub assumptions: Vec<String>,
    pub gaps: Vec<Gap>,
    pub sources: Vec<Name>,
    /// The entry point's open that is under way.
    pub open: Option<usize>,
}

/// One `dlopen`, with the names that it tries in turn.
pub struct Dlopen<'a> {
    pub action: Action,
    pub context: Context,
    pub caller: ObjectId,
    pub names: &'a [String],
    pub mode: Mode,
    /// A failed load stays, so that the failures behind the first can be seen too.
    pub goes_on: bool,
}

impl<'t> Recorder<'t> {
    pub fn new(process: Process<'t>, start: Outcome, context: Context) -> Self {
        let start = Step {
            action: Action::Start,
            context,
            caller: ObjectId::PROGRAM,
            names: Vec::new(),
            mode: Mode::default(),
            after: None,
            outcomes: vec![start],
            open: None,
        };
        let (assumptions, gaps, sources) = Default::default();
        Self { process, steps: vec![start].into(), assumptions, gaps, sources, open: None }
    }

    pub fn dlopen(&mut self, Dlopen { action, context, caller, names, mode, goes_on }: Dlopen) -> StepId {
        let after = self.last_standing();
        let mut outcomes = Vec::new();
        for name in names {
            let before = self.process.checkpoint();
            let outcome = self.process.dlopen(caller, name, mode);
            let (failed, aborts) = (outcome.failed, outcome.aborts);
            outcomes.push(outcome);
            if failed && !goes_on {
                self.process.unload(before);
            }
            if !failed || aborts {
                break;
            }
        }
        self.steps.push(Step { action, context, caller, names: names.to_vec(), mode, after, outcomes, open: self.open })
    }

    /// The last step that mapped a file which is still loaded.
    fn last_standing(&self) -> Option<StepId> {
        let stands = |step: &Step| {
            let (Some(last), true) = (step.outcomes.last(), step.action != Action::Start) else { return false };
            let root = last.object.map(|id| &self.process.objects[id]);
            root.is_some_and(|root| root.is_live() && root.load == Some(last.loads.start))
        };
        std::iter::successors(Some(self.steps.last_idx()), |id| self.steps[*id].after)
            .find(|id| stands(&self.steps[*id]))
    }

    pub fn finish(self, entry: Arc<Entry>) -> Trace {
        let Self { process: Process { system, mut objects, mut loads, .. }, steps, assumptions, gaps, sources, .. } =
            self;
        objects.shrink_to_fit();
        loads.shrink_to_fit();
        let (system, footprint) = (Some(system), Footprint::default());
        Trace { entry, system, objects, loads, steps, assumptions, gaps, sources, footprint }
    }
}
