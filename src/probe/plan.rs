//! The checks that the probe will make, and the scripts that make them.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::device_code::Samples;
use super::protocol::CheckId;
use super::script::ProbeScript;
use crate::catalog::Call;
use crate::simulate::{StepId, Trace};

/// Where things are, as the probed processes see them.
pub struct Place {
    pub kit: String,
    pub moved: Option<Move>,
    /// The interpreter of a throw-away environment, as simulated.
    pub python: Option<String>,
    pub driver_folders: Vec<String>,
    /// Whether the processes run on this machine, and so need its HOME and its choice of GPUs.
    pub inherits: bool,
}

/// Where a throw-away environment is simulated, and where it really is.
pub struct Move {
    pub simulated: String,
    pub real: String,
}

impl Place {
    pub fn real(&self, path: &str) -> String {
        match &self.moved {
            Some(moved) => path.replace(&moved.simulated, &moved.real),
            None => path.to_owned(),
        }
    }

    pub fn simulated(&self, text: &str) -> String {
        match &self.moved {
            Some(moved) => text.replace(&moved.real, &moved.simulated),
            None => text.to_owned(),
        }
    }
}

pub enum CheckKind<'a> {
    /// The start of the program, with the imports.
    Entry,
    /// The function that a console script names is looked up, after the import of its module.
    ConsoleScript,
    Load(StepId),
    /// A load of the import, made directly because the import raised for another reason.
    DirectLoad(StepId),
    Call(&'a Call),
    Driver,
    /// The driver is handed a sample of each kind of fat binary in a library.
    DeviceCode(Samples<'a>),
    Impossible(&'static str),
}

impl CheckKind<'_> {
    pub fn uses_gpu_driver(&self) -> bool {
        match self {
            Self::Call(call) => call.gpu || call.driver,
            Self::Driver | Self::DeviceCode(_) => true,
            _ => false,
        }
    }
}

pub struct Planned<'a> {
    pub trace: &'a Arc<Trace>,
    pub name: String,
    pub kind: CheckKind<'a>,
    /// The check of the process that it is made in.
    pub process: CheckId,
    /// The names whose files are compared, with the predicted ones.
    pub expected: BTreeMap<&'a str, &'a str>,
}

#[derive(Default)]
pub struct ProbePlan<'a> {
    pub checks: Vec<Planned<'a>>,
    /// What the agent reads in each process, by the name of its file.
    pub scripts: BTreeMap<String, ProbeScript>,
    /// What the supervisor reads.
    pub processes: ProbeScript,
}
