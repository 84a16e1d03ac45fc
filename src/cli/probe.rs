//! The `probe` command.

use std::path::Path;

use anyhow::{Result, bail, ensure};

use super::Job;
use super::args::{AnyTarget, ProbeArgs, ProbeFormat, Runner};
use super::output::Outputs;
use crate::base::text::{count, from_path};
use crate::catalog::{Cpu, DriverProbe};
use crate::elf::Arch;
use crate::pipeline::{Input, StageTimer};
use crate::probe::{self, Emulator, HostDriver, Options, Probed, Status};
use crate::report;

/// Returns whether no check failed.
pub fn run(any: &AnyTarget, arguments: &ProbeArgs) -> Result<bool> {
    let Job {
        mut setup,
        input,
        install,
    } = any.open(&[])?;
    let driver = DriverProbe::built_in()?;
    let mut options = Options {
        docker: arguments.runner == Runner::Docker,
        gpus: arguments.gpus.clone(),
        timeout: arguments.timeout,
        require_gpu: arguments.require_gpu,
        host: HostDriver::find(&setup.pipeline.opener.settings.catalog, &driver),
        driver,
        emulator: None,
    };
    let has_root = matches!(input, Input::Image(_) | Input::RootFs(_)) || install.base.is_some();
    ensure!(
        has_root || !options.docker,
        "--runner docker needs an image: name one, or put one beneath the wheels with --base"
    );
    ensure!(
        options.docker || options.gpus.is_none(),
        "--gpus goes with --runner docker; otherwise CUDA_VISIBLE_DEVICES chooses"
    );
    // The running system needs no entering, which lets a stage of an image's own build probe it.
    let in_place = !options.docker && is_running_system(&input);
    let cpus = &setup.pipeline.opener.settings.cpus;
    // Only a target for this machine's architecture can run.
    let cpu = cpus.iter().find(|cpu| cpu.arch == Arch::host()).cloned();
    let obstacle = cpu
        .as_ref()
        .and_then(|cpu| emulate(cpu, has_root && !in_place, &mut options).err());
    let reads = setup.reads([(&input, &install)])?;
    let outputs = Outputs::check(
        arguments.format,
        any.common.output.as_deref(),
        &arguments.also,
        &reads,
    )?;

    let opener = &mut setup.pipeline.opener;
    opener.prepare_to_probe(&options);
    if in_place {
        // They stand for the image's ENV; --env comes later, and wins.
        let variables =
            std::env::vars_os().map(|(name, value)| (from_path(name), from_path(value)));
        opener.settings.env.splice(..0, variables);
    } else if has_root {
        probe::check_runner(&options)?;
    } else {
        opener.choose_wheels_for_this_machine();
    }

    let pipeline = &setup.pipeline;
    let mut probed = Probed::default();
    pipeline.simulate(&input, &install, None, |simulation| {
        let timer = StageTimer::start("probing");
        let root = if in_place {
            None
        } else {
            pipeline.opener.root()
        };
        let earlier = probed.checks.len();
        probed.add(simulation, root.as_deref(), &options)?;
        timer.finish(|| count(probed.checks.len() - earlier, "check"));
        Ok(())
    })?;
    if let (Some(cpu), Some(why)) = (cpu, obstacle) {
        probed.add_cpu_not_tried(&cpu.name, &why);
    }
    conclude(&probed, outputs, arguments)
}

/// Has the checks run under qemu, or says why they cannot.
fn emulate(cpu: &Cpu, enters_root: bool, options: &mut Options) -> Result<()> {
    ensure!(
        !options.require_gpu && options.gpus.is_none(),
        "a GPU was asked for, and its driver does not work under qemu"
    );
    options.emulator = Some(Emulator::find(cpu, enters_root)?);
    options.host.has_gpu = false;
    Ok(())
}

fn is_running_system(input: &Input) -> bool {
    let Input::RootFs(folder) = input else {
        return false;
    };
    folder
        .canonicalize()
        .is_ok_and(|real| real == Path::new("/"))
}

/// Writes the result. Returns whether no check failed, and fails where the checks that were asked for did not run.
fn conclude(
    probed: &Probed,
    mut outputs: Outputs<ProbeFormat>,
    arguments: &ProbeArgs,
) -> Result<bool> {
    probed.check_any_ran()?;
    let lacks_gpu = arguments.require_gpu && !probed.gpu;
    let nothing_ran = probed.why_nothing_ran();
    if lacks_gpu || nothing_ran.is_some() {
        outputs.spare_existing_files();
    }
    outputs.write(|format| match format {
        ProbeFormat::Text => Ok(report::probe::render(probed, arguments.all)),
        ProbeFormat::Json => Ok(report::json::render(probed)?),
        ProbeFormat::Markdown => Ok(report::markdown::render_probe(probed)),
    })?;
    if let Some(why) = nothing_ran {
        bail!("the probe could run no check: {why}");
    }
    ensure!(
        !lacks_gpu,
        "--require-gpu: no GPU's driver could be initialised, so the GPU checks did not run"
    );
    Ok(probed.count(Status::Failed) == 0)
}
