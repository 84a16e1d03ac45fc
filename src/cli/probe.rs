//! The `probe` command.

use std::path::Path;

use anyhow::{Result, bail, ensure};

use super::args::{AnyTarget, ProbeArgs, ProbeFormat, Runner};
use super::output::Outputs;
use crate::base::text::from_path;
use crate::catalog::DriverProbe;
use crate::pipeline::Input;
use crate::probe::{self, HostDriver, Options, Probed, Status};
use crate::report;

/// Returns whether no check failed.
pub fn run(any: &AnyTarget, arguments: &ProbeArgs) -> Result<bool> {
    let (mut setup, input, install) = any.open(&[])?;
    let docker = arguments.runner == Runner::Docker;
    let driver = DriverProbe::built_in()?;
    let options = Options {
        docker,
        gpus: arguments.gpus.clone(),
        timeout: arguments.timeout,
        require_gpu: arguments.require_gpu,
        host: HostDriver::find(&setup.pipeline.opener.settings.catalog, &driver),
        driver,
    };
    let has_root = matches!(input, Input::Image(_) | Input::RootFs(_)) || install.base.is_some();
    ensure!(
        has_root || !docker,
        "--runner docker needs an image: name one, or put one beneath the wheels with --base"
    );
    ensure!(
        docker || options.gpus.is_none(),
        "--gpus goes with --runner docker; otherwise CUDA_VISIBLE_DEVICES chooses"
    );
    // The running system needs no entering, which lets a stage of an image's own build probe it.
    let is_here = |folder: &Path| {
        folder
            .canonicalize()
            .is_ok_and(|real| real == Path::new("/"))
    };
    let in_place = !docker && matches!(&input, Input::RootFs(folder) if is_here(folder));
    let reads = setup.reads([(&input, &install)])?;
    let mut outputs = Outputs::check(
        (arguments.format, any.common.output.as_deref()),
        &arguments.also,
        &reads,
    )?;
    if has_root && !in_place {
        probe::check_runner(&options)?;
    }
    let opener = &mut setup.pipeline.opener;
    if in_place {
        // They stand for the image's ENV; --env comes later, and wins.
        opener.settings.env.splice(
            ..0,
            std::env::vars_os().map(|(name, value)| (from_path(name), from_path(value))),
        );
    }
    opener.prepare_to_probe(docker, !has_root);
    let mut probed = Probed::default();
    setup
        .pipeline
        .simulate(&input, &install, None, |simulation| {
            let root = setup.pipeline.opener.root().filter(|_| !in_place);
            probed.add(simulation, root.as_deref(), &options)
        })?;
    probed.check_any_ran()?;
    let lacks_gpu = options.require_gpu && !probed.gpu;
    let nothing_ran = probed.why_nothing_ran();
    if lacks_gpu || nothing_ran.is_some() {
        outputs.spare_existing_files();
    }
    outputs.write(|format| match format {
        ProbeFormat::Text => Ok(report::probe::render(&probed, arguments.all)),
        ProbeFormat::Json => Ok(report::json::render(&probed)?),
        ProbeFormat::Markdown => Ok(report::markdown::render_probe(&probed)),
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
