//! The processes in which the command's Java or .NET runtime opens its application's native parts.

use indexmap::IndexSet;

use super::entry::EntryPoint;
use super::java::{self, JavaLaunch};
use super::runtime_launch::RuntimeLaunch;
use super::{command, dotnet};
use crate::interpret::shell::Run;
use crate::model::Target;

/// Makes the libraries in the jars of the command's class paths visible to the loader.
pub fn unpack_jars(target: &mut Target) {
    if target.binaries.named("libjvm.so").is_empty() {
        return;
    }
    let run = command::start(target, &target.startup.command.words);
    for launch in run.vital_launches() {
        if let Some(launch) = JavaLaunch::of(target, launch) {
            java::unpack(target, &launch);
        }
    }
}

pub(super) fn entries(target: &Target, run: &Run) -> Vec<EntryPoint> {
    let mut entries = IndexSet::new();
    for runtime in RuntimeLaunch::all(target, run).filter(RuntimeLaunch::is_vital) {
        entries.extend(dotnet::entry(target, &runtime));
        if let Some(launch) = JavaLaunch::of(target, runtime.launch) {
            entries.extend(java::entries(target, &launch));
        }
    }
    entries.into_iter().collect()
}
