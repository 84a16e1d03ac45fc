//! Runs the supervisor in the image itself, under `docker run`.

use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

use super::namespace::Mount;
use super::records::last_lines;
use super::{KIT, Options, Root};
use crate::base::scratch::Scratch;
use crate::base::text::from_path;
use crate::tree::User;

pub fn check() -> Result<()> {
    const OTHER: &str = "--runner namespaces needs no engine";
    let output = Command::new("docker")
        .arg("version")
        .output()
        .with_context(|| format!("{OTHER}, and this one cannot run `docker`"))?;
    ensure!(
        output.status.success(),
        "Docker is not available ({}); {OTHER}",
        last_lines(&output.stderr)
    );
    Ok(())
}

/// What must be removed afterwards is added to `cleanup`.
pub fn command(
    root: &Root,
    user: Option<&User>,
    mounts: &[Mount],
    options: &Options,
    cleanup: &mut Vec<Scratch>,
) -> Result<Command> {
    // The kit lies in a temp folder, whose random name serves for the container and the image.
    let unique = mounts
        .first()
        .and_then(|kit| kit.from.parent()?.file_name())
        .map(from_path)
        .unwrap_or_default()
        .to_lowercase();
    cleanup.push(Scratch::docker(&["rm", "--force", &unique]));
    let image = match root {
        Root::Engine(id) => id.clone(),
        Root::Folder(folder) => {
            cleanup.push(Scratch::docker(&["rmi", "--force", &unique]));
            import(folder, &unique).map(|()| unique.clone())?
        }
    };
    let mut command = Command::new("docker");
    command.args([
        "run",
        "--rm",
        "--name",
        &unique,
        "--network=none",
        "--pull=never",
        "--no-healthcheck",
        "--log-driver=none",
    ]);
    if let Some(gpus) = &options.gpus {
        command.arg(format!("--gpus={gpus}"));
    } else if options.host.has_gpu || options.require_gpu {
        command.arg("--gpus=all");
    }
    // The image's own USER does not hold where the user has named another.
    if let Some(user) = user {
        let first_group = user.groups.first().unwrap_or(&0);
        command.arg(format!("--user={}:{first_group}", user.id));
        for group in user.groups.iter().skip(1) {
            command.arg(format!("--group-add={group}"));
        }
    } else {
        command.arg("--user=0");
    }
    for Mount { from, to } in mounts {
        command.arg(format!(
            "--mount=type=bind,\"source={}\",target={to},readonly",
            from_path(from).replace('"', "\"\"")
        ));
    }
    command
        .arg(format!("--entrypoint={KIT}/supervisor"))
        .arg(image);
    Ok(command)
}

/// Gives the engine an image that it does not have.
fn import(folder: &Path, name: &str) -> Result<()> {
    let mut docker = Command::new("docker")
        .args(["import", "-", name])
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::piped())
        .spawn()?;
    let mut archive = tar::Builder::new(std::io::BufWriter::new(
        docker.stdin.take().context("cannot write to docker")?,
    ));
    archive.follow_symlinks(false);
    archive.sparse(false);
    let sent = archive
        .append_dir_all(".", folder)
        .and_then(|()| archive.finish());
    drop(archive);
    let output = docker.wait_with_output()?;
    ensure!(
        output.status.success(),
        "docker import failed: {}",
        last_lines(&output.stderr)
    );
    sent.with_context(|| from_path(folder))
}
