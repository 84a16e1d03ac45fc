//! What becomes of an import on a machine of another architecture, for wheels that install on any.

use crate::elf::Arch;
use crate::judge::is_essential;
use crate::model::Target;
use crate::simulate::{EntryPoint, Simulator, Trace};

/// Whether the entry point, which needs a binary here, is seen to do without it elsewhere. A base image is for one
/// machine, so nothing is seen there.
pub fn survives_elsewhere(target: &Target, trace: &Trace) -> bool {
    if target.machine.promise.is_none() {
        return false;
    }
    let mut elsewhere = target.clone();
    elsewhere.arch = if target.arch == Arch::X86_64 {
        Arch::AARCH64
    } else {
        Arch::X86_64
    };
    let import_alone = EntryPoint {
        opens: Vec::new(),
        ..(*trace.entry).clone()
    };
    let there = Simulator::new(elsewhere, None).run(&import_alone.into());
    !there
        .steps
        .iter()
        .any(|step| step.failed() && is_essential(step))
}
