//! Finds this machine's GPU driver, and decides which of it a target gets.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::base::paths;
use crate::base::text::{from_path, numbers};
use crate::catalog::{Catalog, DriverProbe};
use crate::elf::Arch;
use crate::model::{LIBRARY_PATH, LdCache};

#[derive(Default)]
pub struct HostDriver {
    /// Whether there is a GPU for it.
    pub has_gpu: bool,
    /// Its files, by their SONAMEs and by the names under which they open each other.
    pub libraries: BTreeMap<String, PathBuf>,
    /// Whether the loader finds it without help.
    pub is_cached: bool,
}

impl HostDriver {
    pub fn find(catalog: &Catalog, probe: &DriverProbe) -> Self {
        let cache = fs::read("/etc/ld.so.cache")
            .ok()
            .and_then(|bytes| LdCache::parse(&bytes, Arch::host()));
        let cached: Vec<PathBuf> = cache
            .iter()
            .flat_map(LdCache::paths)
            .map(PathBuf::from)
            .collect();
        let listed = std::env::var_os(LIBRARY_PATH).unwrap_or_default();
        Self::among(
            catalog,
            probe,
            std::env::split_paths(&listed).collect(),
            cached,
            |path| Path::new(path).exists(),
        )
    }

    /// The loader's order: the folders of LD_LIBRARY_PATH, then the cache.
    fn among(
        catalog: &Catalog,
        probe: &DriverProbe,
        listed: Vec<PathBuf>,
        cached: Vec<PathBuf>,
        has_device: impl Fn(&str) -> bool,
    ) -> Self {
        let usual = probe
            .usual_folders
            .iter()
            .flat_map(|folder| files_in(Path::new(folder)));
        let candidates = listed
            .iter()
            .flat_map(|folder| files_in(folder))
            .chain(cached.iter().cloned())
            .chain(usual);
        let mut libraries = BTreeMap::new();
        for path in candidates {
            let shown = from_path(&path);
            if catalog.driver_of(paths::file_name(&shown)).is_none()
                || catalog.nvidia.driver.stubs.matches(&shown)
            {
                continue;
            }
            let Ok(real) = path.canonicalize() else {
                continue;
            };
            for name in [shown.clone(), from_path(&real)] {
                libraries
                    .entry(paths::file_name(&name).to_owned())
                    .or_insert_with(|| real.clone());
            }
        }
        let main = libraries.get(&probe.library);
        let is_cached = cached.iter().any(|path| {
            path.ends_with(&probe.library) && path.canonicalize().ok().as_ref() == main
        });
        let is_shared = has_device(&probe.shared_device)
            && main.is_some_and(|main| main.starts_with(&probe.shared_home));
        Self {
            has_gpu: has_device(&probe.control_device) || is_shared,
            is_cached,
            libraries,
        }
    }

    /// The driver's own library makes its last device on first use, through a setuid helper that cannot work from
    /// inside a namespace. If this fails too, the check of the driver says so.
    pub fn make_devices(&self, probe: &DriverProbe) {
        let device = &probe.late_device;
        if let [program, arguments @ ..] = &device.made_by[..]
            && Path::new(&probe.control_device).exists()
            && !Path::new(&device.path).exists()
        {
            let _ = Command::new(program)
                .args(arguments)
                .stdout(Stdio::null())
                .stderr(Stdio::null())
                .status();
        }
    }

    /// Whether NVIDIA's container runtime would put the image's own, newer driver library in `folder` first.
    pub fn yields_to(&self, probe: &DriverProbe, folder: &Path) -> bool {
        let start = probe.library.trim_end_matches(|c: char| c.is_ascii_digit());
        let host = self
            .libraries
            .get(&probe.library)
            .and_then(|real| driver_version(real, start));
        let copies: Vec<_> = files_in(folder)
            .filter_map(|path| Some((driver_version(&path, start)?, path)))
            .collect();
        let (Some(host), [(compat, path)]) = (host, &copies[..]) else {
            return false;
        };
        match served_branches(path, &probe.compat_note) {
            Some(branches) => branches.contains(&host[0]) && *compat > host,
            None => compat[0] > host[0],
        }
    }
}

fn files_in(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    folder
        .read_dir()
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path())
}

/// The version that follows `start` in the file's name. One number alone is a SONAME's.
fn driver_version(file: &Path, start: &str) -> Option<Vec<u64>> {
    let version = numbers(from_path(file.file_name()?).strip_prefix(start)?);
    (version.len() > 1).then_some(version)
}

/// The kernel modules that a compat library says it works with.
fn served_branches(library: &Path, section: &str) -> Option<Vec<u64>> {
    let bytes = fs::read(library).ok()?;
    let elf = goblin::elf::Elf::parse(&bytes).ok()?;
    let note = elf
        .iter_note_sections(&bytes, Some(section))?
        .next()?
        .ok()?;
    let json = serde_json::Deserializer::from_slice(note.desc)
        .into_iter::<serde_json::Value>()
        .next()?
        .ok()?;
    serde_json::from_value(json.get("Driver")?.clone()).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn install(folder: &Path, version: &str) -> PathBuf {
        fs::create_dir_all(folder).unwrap();
        fs::write(folder.join(format!("libcuda.so.{version}")), "").unwrap();
        std::os::unix::fs::symlink(format!("libcuda.so.{version}"), folder.join("libcuda.so.1"))
            .unwrap();
        folder.to_owned()
    }

    fn find(
        listed: Vec<PathBuf>,
        cached: Vec<PathBuf>,
        shared_home: &Path,
        device: &str,
    ) -> HostDriver {
        let probe = DriverProbe {
            usual_folders: Vec::new(),
            shared_home: shared_home.into(),
            ..DriverProbe::built_in().unwrap()
        };
        HostDriver::among(
            &Catalog::built_in().unwrap(),
            &probe,
            listed,
            cached,
            |path| path == device,
        )
    }

    #[test]
    fn the_library_path_goes_before_the_cache_and_a_stub_is_no_driver() {
        let temp = tempfile::tempdir().unwrap();
        let stubs = install(&temp.path().join("stubs"), "9.9");
        let listed = install(&temp.path().join("listed"), "570.26");
        let system = install(&temp.path().join("system"), "535.1");
        let cached = vec![system.join("libcuda.so.1")];
        let found = find(
            vec![stubs, listed.clone()],
            cached.clone(),
            Path::new("/none"),
            "/dev/nvidiactl",
        );
        assert_eq!(
            found.libraries["libcuda.so.1"],
            listed.join("libcuda.so.570.26")
        );
        assert!(found.has_gpu && !found.is_cached);
        assert!(find(Vec::new(), cached, Path::new("/none"), "/dev/nvidiactl").is_cached);
    }

    #[test]
    fn the_device_of_wsl_counts_only_with_nvidias_library_from_windows() {
        let temp = tempfile::tempdir().unwrap();
        let wsl = install(&temp.path().join("wsl/lib"), "1.1");
        let other = install(&temp.path().join("usr"), "535.1");
        let has_gpu =
            |listed| find(listed, Vec::new(), &temp.path().join("wsl"), "/dev/dxg").has_gpu;
        assert_eq!(
            [has_gpu(vec![]), has_gpu(vec![other]), has_gpu(vec![wsl])],
            [false, false, true]
        );
    }

    #[test]
    fn a_compat_library_goes_first_only_where_it_is_newer() {
        let temp = tempfile::tempdir().unwrap();
        let probe = DriverProbe::built_in().unwrap();
        let host = find(
            vec![install(&temp.path().join("host"), "550.54.14")],
            Vec::new(),
            Path::new("/none"),
            "",
        );
        let yields =
            |version| host.yields_to(&probe, &install(&temp.path().join(version), version));
        assert_eq!(
            ["535.1.2", "550.90.07", "570.26"].map(yields),
            [false, false, true]
        );
    }
}
