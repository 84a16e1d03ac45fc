//! Enters a root file system through unprivileged namespaces: read-only, with /proc, and without a network.
//!
//! Only a single-threaded process may enter a user namespace, so layoutlint runs itself again for it.

use std::ffi::OsString;
use std::fs;
use std::os::unix::fs::symlink;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use rustix::fs::StatVfsMountFlags;
use rustix::mount::{
    MountFlags, MountPropagationFlags, mount, mount_bind_recursive, mount_change, mount_remount,
};
use rustix::process::{Signal, getgid, getuid, set_parent_process_death_signal};
use rustix::thread::{self, CapabilitySet, CapabilitySets, UnshareFlags};

use super::{KIT, Options, records};
use crate::base::paths;
use crate::base::scratch::make_folders;
use crate::base::text::{decode, from_path, to_path};
use crate::catalog::DriverProbe;
use crate::tree::User;

/// The first argument of the run that enters the namespaces.
pub const ENTER: &str = "--enter-namespaces";
/// Where the host's driver libraries appear.
pub const DRIVER: &str = "/.layoutlint-driver";

/// A file or folder of this machine, and where the target's processes see it.
#[derive(Clone)]
pub struct Mount {
    pub from: PathBuf,
    pub to: String,
}

/// Runs layoutlint itself for one stage of [`enter`].
fn again(stage: &str) -> Result<Command> {
    let mut command =
        Command::new(std::env::current_exe().context("cannot find layoutlint's own file")?);
    command.args([ENTER, stage]);
    Ok(command)
}

pub fn check() -> Result<()> {
    let output = again("check")?.output()?;
    let why = records::last_lines(&output.stderr);
    ensure!(
        output.status.success(),
        "this machine does not allow unprivileged namespaces ({}); --runner docker needs none",
        why.trim_start_matches("error: ")
    );
    Ok(())
}

/// The command that runs the supervisor in `root`, with each of `mounts` at its place.
pub fn command(
    root: &Path,
    user: Option<&User>,
    scratch: &Path,
    mounts: &[Mount],
    options: &Options,
) -> Result<Command> {
    let stage = scratch.join("stage");
    fs::create_dir(&stage)?;
    let mut command = again("outer")?;
    let user_id = user.map_or(0, |user| user.id);
    let group_id = user
        .and_then(|user| user.groups.first().copied())
        .unwrap_or(0);
    command
        .arg(user_id.to_string())
        .arg(group_id.to_string())
        .arg(root.canonicalize()?)
        .arg(stage);
    options.host.make_devices(&options.driver);
    for Mount { from, to } in mounts
        .iter()
        .cloned()
        .chain(host_driver(options))
        .chain(devices(&options.driver)?)
    {
        command.arg(from).arg(to);
    }
    Ok(command)
}

/// The files of this machine's `/dev` that the target gets.
fn devices(driver: &DriverProbe) -> Result<Vec<Mount>> {
    let mut mounts = Vec::new();
    for device in Path::new("/dev").read_dir()?.flatten() {
        let name = from_path(device.file_name());
        let is_of_gpu = driver
            .device_prefixes
            .iter()
            .any(|prefix| name.starts_with(prefix));
        if is_of_gpu || ["null", "zero", "random", "urandom"].contains(&name.as_str()) {
            mounts.push(Mount {
                from: device.path(),
                to: from_path(device.path()),
            });
        }
    }
    Ok(mounts)
}

/// The driver's libraries and, under WSL, the store that they open the rest of it from.
fn host_driver(Options { host, driver, .. }: &Options) -> Vec<Mount> {
    let mut mounts = Vec::new();
    if !host.has_gpu {
        return mounts;
    }
    for (name, file) in &host.libraries {
        mounts.push(Mount {
            from: file.clone(),
            to: format!("{DRIVER}/{name}"),
        });
    }
    if driver.shared_home.is_dir() {
        mounts.push(Mount {
            from: driver.shared_home.clone(),
            to: from_path(&driver.shared_home),
        });
    }
    mounts
}

/// Runs one stage; returns whether it succeeded.
pub fn enter(arguments: &[OsString]) -> Result<bool> {
    let (stage, rest) = arguments.split_first().context("no stage is named")?;
    set_parent_process_death_signal(Some(Signal::KILL))?;
    if stage == "inner" {
        let [root, new_root, mounts @ .., plan] = rest else {
            anyhow::bail!("arguments are missing")
        };
        assemble(Path::new(root), Path::new(new_root), mounts)?;
        rustix::process::chroot(new_root).context("cannot enter the image")?;
        std::env::set_current_dir("/")?;
        thread::clear_ambient_capability_set()?;
        return Err(Command::new(format!("{KIT}/supervisor"))
            .arg(plan)
            .env_clear()
            .exec())
        .context("cannot start the supervisor");
    }
    let rest = match rest {
        [user, group, rest @ ..] => {
            unshare(&from_path(user), &from_path(group))?;
            rest
        }
        _ => {
            unshare("0", "0")?;
            rest
        }
    };
    // The new process is the first of its PID namespace, and takes all others with it when it ends.
    Ok(stage == "check" || again("inner")?.args(rest).status()?.success())
}

/// This process becomes the user and the group with these numbers.
fn unshare(new_user: &str, new_group: &str) -> Result<()> {
    let user = getuid().as_raw();
    let group = getgid().as_raw();
    let flags = UnshareFlags::NEWUSER
        | UnshareFlags::NEWNS
        | UnshareFlags::NEWNET
        | UnshareFlags::NEWPID
        | UnshareFlags::NEWIPC;
    // SAFETY: what makes unshare unsafe is separating file descriptor tables between threads, which these flags do not.
    #[expect(unsafe_code)]
    unsafe { rustix::thread::unshare_unsafe(flags) }.context("unshare")?;
    for (file, text) in [
        ("setgroups", "deny".to_owned()),
        ("uid_map", format!("{new_user} {user} 1")),
        ("gid_map", format!("{new_group} {group} 1")),
    ] {
        fs::write(format!("/proc/self/{file}"), text).context(file)?;
    }
    // Any user but root would lose the right to mount when it starts the inner stage.
    let wanted = [CapabilitySet::SYS_ADMIN, CapabilitySet::SYS_CHROOT];
    thread::set_capabilities(
        None,
        CapabilitySets {
            inheritable: wanted[0] | wanted[1],
            ..thread::capabilities(None)?
        },
    )?;
    if new_user != "0" {
        for capability in wanted {
            thread::configure_capability_in_ambient_set(capability, true)
                .context("cannot become the image's user")?;
        }
    }
    mount_change(
        "/",
        MountPropagationFlags::PRIVATE | MountPropagationFlags::REC,
    )
    .context("mount")
}

/// Makes one mount read-only, but not those within it.
fn protect(point: &Path) -> std::io::Result<()> {
    // The flags that the host set are locked, and must be repeated.
    let set = rustix::fs::statvfs(point)?.f_flag;
    let locked = StatVfsMountFlags::NOSUID | StatVfsMountFlags::NODEV | StatVfsMountFlags::NOEXEC;
    let flags = MountFlags::from_bits_truncate((set & locked).bits() as u32)
        | MountFlags::BIND
        | MountFlags::RDONLY;
    Ok(mount_remount(point, flags, "")?)
}

fn mounts_below(folder: &Path) -> std::io::Result<Vec<PathBuf>> {
    const ESCAPES: [(&str, &str); 4] = [
        (r"\040", " "),
        (r"\011", "\t"),
        (r"\012", "\n"),
        (r"\134", r"\"),
    ];
    let table = decode(&fs::read("/proc/self/mountinfo")?);
    let mut points = Vec::new();
    for point in table.lines().filter_map(|line| line.split(' ').nth(4)) {
        let mut plain = point.to_owned();
        for (escape, character) in ESCAPES {
            plain = plain.replace(escape, character);
        }
        let point = to_path(&plain);
        if point.starts_with(folder) && point != folder {
            points.push(point);
        }
    }
    Ok(points)
}

#[derive(PartialEq, Eq)]
enum WritePolicy {
    Allowed,
    Refused,
}

fn bind(from: &Path, to: &Path, writes: WritePolicy) -> Result<()> {
    attach(from, to, writes).with_context(|| format!("cannot mount {}", from_path(from)))
}

fn attach(from: &Path, to: &Path, writes: WritePolicy) -> std::io::Result<()> {
    if from.is_dir() {
        fs::create_dir(to)?;
    } else {
        fs::File::create_new(to)?;
    }
    mount_bind_recursive(from, to)?;
    if writes == WritePolicy::Refused {
        protect(to)?;
        for point in mounts_below(to)? {
            // This fails for one that is closed to the user or covered by another, and so out of the target's reach too.
            let _ = protect(&point);
        }
    }
    Ok(())
}

/// The root is built in memory from read-only views, so the target's own folder is never written to.
fn assemble(root: &Path, new_root: &Path, mounts: &[OsString]) -> Result<()> {
    mount("tmpfs", new_root, "tmpfs", MountFlags::empty(), None).context("cannot mount a tmpfs")?;
    let mut points = Vec::new();
    for pair in mounts.chunks_exact(2) {
        let from = Path::new(&pair[0]);
        let to = from_path(&pair[1]);
        make_folders(
            new_root,
            Path::new(paths::parent(&to).trim_start_matches('/')),
        )?;
        let point = new_root.join(to.trim_start_matches('/'));
        if to.starts_with("/dev/") {
            bind(from, &point, WritePolicy::Allowed)?;
        } else {
            bind(from, &point, WritePolicy::Refused)?;
            points.push(point);
        }
    }
    let proc = new_root.join("proc");
    fs::create_dir(&proc)?;
    // Inside a container, a fresh /proc may be refused.
    mount(
        "proc",
        &proc,
        "proc",
        MountFlags::NOSUID | MountFlags::NODEV | MountFlags::NOEXEC,
        None,
    )
    .or_else(|_| mount_bind_recursive("/proc", &proc))?;
    let _ = bind(
        Path::new("/sys"),
        &new_root.join("sys"),
        WritePolicy::Refused,
    );
    make_folders(new_root, Path::new("dev/shm"))?;
    // An empty /tmp is of more use writable.
    if !root
        .join("tmp")
        .read_dir()
        .is_ok_and(|mut entries| entries.next().is_some())
    {
        fs::create_dir(new_root.join("tmp"))?;
    }
    fill(root, new_root, &points)
}

/// Shows the entries of `folder` in `view`, around the mount `points` that are there already.
fn fill(folder: &Path, view: &Path, points: &[PathBuf]) -> Result<()> {
    for entry in folder.read_dir()? {
        let entry = entry?;
        let place = view.join(entry.file_name());
        let entry = entry.path();
        let leads_to_one =
            !points.contains(&place) && points.iter().any(|point| point.starts_with(&place));
        match entry.read_link() {
            Err(_) if leads_to_one && entry.is_dir() => fill(&entry, &place, points)?,
            _ if place.symlink_metadata().is_ok() => {}
            Ok(target) => symlink(target, place)?,
            Err(_) => bind(&entry, &place, WritePolicy::Refused)?,
        }
    }
    Ok(())
}
