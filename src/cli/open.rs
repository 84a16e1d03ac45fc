//! Reads an input and makes targets of it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use indicatif::ProgressBar;

use super::args::{Common, FailOn, Install};
use super::config::Config;
use super::locate::{ImageSource, Input, wheel_files};
use super::reads::Reads;
use super::{progress, resolve};
use crate::elf::Arch;
use crate::model::{Kind, Settings, Target, Wheel};
use crate::policy::{Level, Policy};
use crate::probe::{Root, ScanAndUnpack, build_root};
use crate::rules::Rule;
use crate::scan::{self, Cache, Scanner};
use crate::scenario::Simulator;
use crate::scratch::Scratch;
use crate::source::{Consumer, Image, Network, Request};
use crate::text::{self, from_path};
use crate::tree::{Entry, Tree};

/// The variables of the calling shell that an environment's processes are given.
const INHERITED: [&str; 7] =
    ["LD_LIBRARY_PATH", "LD_PRELOAD", "LD_BIND_NOW", "PYTHONPATH", "CUDA_HOME", "CUDA_PATH", "CONDA_PREFIX"];

pub struct Opener<'a> {
    options: &'a Common,
    config_files: Vec<PathBuf>,
    entries: Vec<String>,
    pub policy: Policy,
    pub fail_on: Option<FailOn>,
    pub(super) settings: Settings,
    pub(super) scanner: Arc<Scanner>,
    pub(super) bar: ProgressBar,
    /// What has been fetched or unpacked.
    scratch: Mutex<Vec<Scratch>>,
    /// Set for the probe: whether it can run an engine's image without unpacking it.
    probing: Option<bool>,
    root: Mutex<Option<Arc<Root>>>,
}

/// A whole number from the environment.
fn setting(name: &str, default: u64) -> Result<u64> {
    let value = std::env::var_os(name).filter(|value| !value.is_empty()).map(from_path);
    value.map_or(Ok(default), |value| value.parse().with_context(|| format!("{name}={value}: expected a whole number")))
}

fn cache_folder() -> Option<PathBuf> {
    let variable = |name| std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let usual = || {
        variable("XDG_CACHE_HOME")
            .filter(|path| path.is_absolute())
            .or_else(|| Some(std::env::home_dir()?.join(".cache")))
    };
    variable("LAYOUTLINT_CACHE_DIR").or_else(|| Some(usual()?.join("layoutlint")))
}

fn stack(layers: Vec<Arc<Vec<Entry>>>) -> Tree {
    let mut tree = Tree::default();
    layers.into_iter().zip(1..).for_each(|(entries, layer)| tree.stack(&entries, layer));
    tree
}

impl Drop for Opener<'_> {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
        self.scanner.trim_cache();
    }
}

impl<'a> Opener<'a> {
    pub fn new(options: &'a Common) -> Result<Self> {
        let config = Config::find(options.config.as_deref())?;
        let (catalog, config_files) = (config.catalog()?, config.files());
        let arch = |platform: &String| {
            let name = platform.strip_prefix("linux/").unwrap_or(platform).split('/').next().unwrap_or_default();
            Arch::named(name).with_context(|| format!("--platform {platform}: expected linux/amd64 or linux/arm64"))
        };
        let arch = options.platform.as_ref().map(arch).transpose()?;
        let bar = progress::bar();
        let limit = setting("LAYOUTLINT_CACHE_MIB", 1024)?.saturating_mul(1 << 20);
        let cache =
            cache_folder().filter(|_| !options.no_cache).map(|folder| Cache::new(folder, limit, &catalog.marks()));
        let scanner = Arc::new(Scanner::new(catalog.marks(), cache, Box::new(bar.clone()))?);
        let driver = options.driver.as_ref().or(config.driver.as_ref()).map(String::as_str).map(text::numbers);
        let settings = Settings {
            catalog: Arc::new(catalog),
            env: options.env.clone(),
            provided: config.provided,
            driver,
            arch,
            python: None,
        };
        let entries = if options.entry.is_empty() { config.entries } else { options.entry.clone() };
        let policy = Policy { levels: config.rules, ignores: config.ignore };
        Ok(Self {
            options,
            config_files,
            entries,
            policy,
            fail_on: config.fail_on,
            settings,
            scanner,
            bar,
            scratch: Mutex::default(),
            probing: None,
            root: Mutex::default(),
        })
    }

    /// The files that opening `inputs` will read.
    pub fn reads(&self, inputs: &[Input], install: &Install) -> Result<Reads> {
        Reads::new(&self.config_files, inputs, install)
    }

    pub fn ignore(&mut self, rules: &[String]) -> Result<()> {
        for name in rules {
            self.policy.levels.insert(Rule::named(name)?.name.to_owned(), Level::Off);
        }
        Ok(())
    }

    /// Searches for names that start with `traced` are kept even when they succeed.
    pub fn simulator(&self, traced: Option<&str>) -> Simulator {
        Simulator::new(&self.entries, traced)
    }

    /// From now on images are unpacked as they are read, and wheels that suit any Python get this one.
    pub fn prepare_to_probe(&mut self, with_docker: bool, python: Option<crate::python::Version>) {
        (self.probing, self.settings.python) = (Some(with_docker), python);
    }

    /// What holds the files of the last image or root file system.
    pub fn root(&self) -> Option<Arc<Root>> {
        self.root.lock().ok()?.clone()
    }

    fn set_root(&self, root: Root) {
        if let Ok(mut slot) = self.root.lock() {
            *slot = Some(Arc::new(root));
        }
    }

    /// An empty folder that lasts as long as the opener.
    pub(super) fn scratch_folder(&self) -> Result<PathBuf> {
        let folder = Scratch::folder()?;
        let path = folder.path().to_owned();
        self.scratch.lock().map(|mut all| all.push(folder)).ok().context("cannot keep a temp folder")?;
        Ok(path)
    }

    pub fn open(&self, input: &Input, install: &Install) -> Result<Vec<Target>> {
        let targets = self.read(input, install);
        self.bar.finish_and_clear();
        targets
    }

    fn read(&self, input: &Input, install: &Install) -> Result<Vec<Target>> {
        let is_plain = install.with.is_empty() && install.base.is_none() && install.resolve.is_none();
        ensure!(is_plain || matches!(input, Input::Wheels(_)), "--with, --base and --resolve go with wheels only");
        Ok(match input {
            Input::Image(source) => vec![self.image(source, None)?],
            Input::Wheels(files) => self.wheels(files, install)?,
            Input::Environment(prefix) => vec![self.environment(prefix).with_context(|| from_path(prefix))?],
            Input::RootFs(folder) => vec![self.rootfs(folder).with_context(|| from_path(folder))?],
        })
    }

    /// Returns the image with the name that it goes by.
    pub fn read_image<C: Consumer>(
        &self,
        source: &ImageSource,
        arch: Option<Arch>,
        consumer: &C,
    ) -> Result<(String, Image<C::Output>)> {
        let timeout = Duration::from_secs(setting("LAYOUTLINT_TIMEOUT", 60)?.clamp(1, 86_400));
        let preferred = arch.unwrap_or_else(Arch::host).image_name();
        let request = Request { tag: None, platform: self.options.platform.as_deref(), preferred };
        source.read(request, Network { plain_http: self.options.plain_http, timeout }, consumer)
    }

    /// Reads the image, and for the probe also makes it ready to run.
    fn scan_image(&self, source: &ImageSource, arch: Option<Arch>) -> Result<(String, Image<Arc<Vec<Entry>>>)> {
        let Some(with_docker) = self.probing else { return self.read_image(source, arch, &*self.scanner) };
        let local = source
            .in_engine()
            .filter(|_| with_docker)
            .and_then(|local| self.read_image(&local, arch, &*self.scanner).ok());
        if let Some((label, image)) = local {
            self.set_root(Root::Engine(image.digest.clone()));
            return Ok((label, image));
        }
        let store = self.scratch_folder()?;
        let (label, Image { digest, config, layers }) =
            self.read_image(source, arch, &ScanAndUnpack::new(&self.scanner, &store))?;
        let (layers, stored): (Vec<_>, Vec<_>) = layers.into_iter().unzip();
        build_root(&stack(stored), &store, &store.join("root"))?;
        self.set_root(Root::Folder(store.join("root")));
        Ok((label, Image { digest, config, layers }))
    }

    fn image(&self, source: &ImageSource, arch: Option<Arch>) -> Result<Target> {
        let (label, image) = self.scan_image(source, arch)?;
        let tree = stack(image.layers);
        let mut target = Target::new(Kind::Image, label.clone(), tree, &self.settings);
        target.env = image.config.variables().map(|(name, value)| (name.to_owned(), value.to_owned())).collect();
        target.working_folder = crate::paths::normalize(image.config.working_folder());
        target.command = image.config.command().next().cloned();
        target.arch = Arch::named(&image.config.architecture()).unwrap_or_default();
        target.steps = image.config.steps();
        target.survey(&self.settings).context(label)
    }

    fn rootfs(&self, folder: &Path) -> Result<Target> {
        self.set_root(Root::Folder(folder.to_owned()));
        let tree = scan::mount(&self.scanner, folder);
        scan::prefetch(&tree, "/");
        Target::new(Kind::RootFs, from_path(folder), tree, &self.settings).survey(&self.settings)
    }

    fn environment(&self, prefix: &Path) -> Result<Target> {
        let (root, tree) = (from_path(prefix), scan::mount(&self.scanner, Path::new("/")));
        scan::prefetch(&tree, &root);
        let mut target = Target::new(Kind::Environment, root.clone(), tree, &self.settings);
        target.root = root;
        target.working_folder = std::env::current_dir().map_or_else(|_| "/".to_owned(), from_path);
        let shell = INHERITED.iter().filter_map(|name| Some(((*name).to_owned(), from_path(std::env::var_os(name)?))));
        let mut said = Vec::new();
        for (source, variables) in
            [("this shell", shell.collect()), ("conda's saved variables", target.conda_variables())]
        {
            for (name, value) in variables.into_iter().filter(|(name, _)| INHERITED.contains(&name.as_str())) {
                let is_overridden = self.options.env.iter().any(|(own, _)| *own == name);
                said.extend(
                    (name.starts_with("LD_") && !is_overridden).then(|| format!("{name}={value}, from {source}")),
                );
                target.env.insert(name, value);
            }
        }
        if prefix.join("conda-meta").is_dir() {
            target.env.insert("CONDA_PREFIX".to_owned(), target.root.clone());
        }
        let is_unset = !target
            .env
            .keys()
            .chain(self.options.env.iter().map(|(name, _)| name))
            .any(|name| name == "LD_LIBRARY_PATH");
        said.extend(is_unset.then(|| "LD_LIBRARY_PATH is unset, as in this shell".to_owned()));
        target.assumptions = said;
        target.survey(&self.settings)
    }

    fn read_wheels(&self, files: &[PathBuf], reviewed: usize) -> Result<Vec<Wheel>> {
        let scanned = self.scanner.wheels(files)?.into_iter().enumerate();
        scanned.map(|(index, wheel)| Wheel::new(wheel.path, wheel.entries, index < reviewed)).collect()
    }

    fn wheels(&self, files: &[PathBuf], install: &Install) -> Result<Vec<Target>> {
        let all = wheel_files(&[files, &install.with].concat())?;
        let (wheels, foreign): (Vec<_>, Vec<_>) =
            self.read_wheels(&all, files.len())?.into_iter().partition(|wheel| wheel.tags.is_for_linux());
        let file_name = |wheel: &Wheel| from_path(wheel.path.file_name().unwrap_or_default());
        let foreign = text::list(&foreign.iter().map(file_name).collect::<Vec<_>>(), 3);
        ensure!(wheels.iter().any(|wheel| wheel.reviewed), "{foreign}: only wheels for Linux can be linted");
        let is_simulated = |set: &Vec<Wheel>| Wheel::platform_for(set, None).0.is_none_or(Arch::is_simulated);
        let (sets, others): (Vec<_>, Vec<_>) = Wheel::installations(&wheels).into_iter().partition(is_simulated);
        let others: Vec<String> =
            others.iter().flatten().filter(|wheel| wheel.tags.platform().is_some()).map(file_name).collect();
        ensure!(!sets.is_empty(), "{}: only the loaders of x86_64 and aarch64 are simulated", text::list(&others, 3));

        let (mut bases, mut targets) = (BTreeMap::new(), Vec::new());
        for set in &sets {
            let arch = Wheel::platform_for(set, self.settings.arch).0;
            if let (Some(base), false) = (&install.base, bases.contains_key(&arch)) {
                bases.insert(arch, self.base(base, arch)?);
            }
            let mut target = Target::from_wheels(set, bases.get(&arch), &self.settings)?;
            if install.resolve.is_some() {
                target = resolve::resolve(self, set, target, bases.get(&arch), install)?;
            }
            let is_in_all = |wheel: &&Wheel| sets.iter().all(|set| set.iter().any(|other| other.path == wheel.path));
            target.build = set.iter().find(|wheel| wheel.reviewed && !is_in_all(wheel)).map(file_name);
            let unfit =
                wheels.iter().filter(|wheel| !sets.iter().flatten().any(|used| used.name == wheel.name)).map(file_name);
            let unfit: Vec<String> = unfit.chain(others.iter().cloned()).collect::<BTreeSet<_>>().into_iter().collect();
            target.unchecked.extend(
                (!unfit.is_empty()).then(|| format!("for another Python or machine: {}", text::list(&unfit, 3))),
            );
            target.unchecked.extend((!foreign.is_empty()).then(|| format!("not for Linux: {foreign}")));
            targets.push(target);
        }
        Ok(targets)
    }

    fn base(&self, base: &Path, arch: Option<Arch>) -> Result<Target> {
        match Input::base(base)? {
            Input::Image(source) => self.image(&source, arch),
            _ => self.rootfs(base).with_context(|| from_path(base)),
        }
    }
}
