//! Makes a target of an image, a root file system or an environment.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};

use anyhow::{Context, Result};

use super::input::{ImageSource, Input};
use super::log::StageTimer;
use crate::base::paths;
use crate::base::scratch::Scratch;
use crate::base::text::from_path;
use crate::elf::Arch;
use crate::gap::{Assumption, AssumptionKind, Subject};
use crate::model::{Deployment, LIBRARY_PATH, Settings, Target, TargetKind};
use crate::probe::{self, Root, ScanAndUnpack, build_root, host_glibc, host_python};
use crate::scan::{self, Scanner};
use crate::simulate;
use crate::source::{Consumer, Image, ImageConfig, ImageRequest, Network};
use crate::tree::{ScannedEntry, Sizes, Tree};

/// The variables of the calling shell that an environment's processes are given, besides the toolkit's.
const INHERITED: [&str; 5] = [
    "LD_LIBRARY_PATH",
    "LD_PRELOAD",
    "LD_BIND_NOW",
    "PYTHONPATH",
    "CONDA_PREFIX",
];

/// How images are got.
pub struct ImageAccess {
    pub platform: Option<String>,
    pub network: Network,
}

type Scanned = Image<Arc<Vec<ScannedEntry>>>;

/// Told of the work under way, and with `None` that the reading is over.
type Announce = Box<dyn Fn(Option<&str>) + Send + Sync>;

/// What an image is read for, which decides whether it must be unpacked.
#[derive(Clone, Copy, PartialEq, Eq)]
enum ImageUse {
    Lint,
    ProbeInNamespaces,
    /// An image that the engine holds can be run as it is.
    ProbeInDocker,
}

pub struct Opener {
    pub settings: Settings,
    pub(super) scanner: Arc<Scanner>,
    pub(super) announce: Announce,
    pub(super) access: ImageAccess,
    /// What has been fetched or unpacked.
    scratch: Mutex<Vec<Scratch>>,
    run_cache: OnceLock<PathBuf>,
    purpose: ImageUse,
    sizes: Sizes,
    root: Mutex<Option<Arc<Root>>>,
}

fn bytes_of(layer: &[ScannedEntry]) -> u64 {
    layer
        .iter()
        .map(ScannedEntry::size)
        .fold(0, u64::saturating_add)
}

fn stack(layers: Vec<Arc<Vec<ScannedEntry>>>, sizes: Sizes) -> Tree {
    let mut tree = Tree::default();
    for (entries, layer) in layers.into_iter().zip(1..) {
        tree.stack(&entries, layer, sizes);
    }
    tree
}

/// Takes from the image's configuration how its processes start, as far as the user has not said otherwise.
fn deploy(target: &mut Target, config: &ImageConfig, deployment: &Deployment) {
    let startup = &mut target.startup;
    let folder = deployment
        .workdir
        .as_deref()
        .unwrap_or(config.working_folder());
    startup.working_folder = paths::normalize(folder);
    let mounts = deployment.mounts.iter();
    startup.mounts = mounts
        .map(|path| target.tree.as_real_as_possible(path))
        .collect();
    startup.volumes = [config.volumes(), startup.mounts.clone()].concat();
    startup.health_check = config.health_check().to_vec();
    startup.command.words = config.command().cloned().collect();
    startup.command.entry_point = config.entry_point_words();
    startup.command.deploy(deployment);
    target.run_as(deployment.user.as_deref().unwrap_or(config.user()));
}

impl Drop for Opener {
    fn drop(&mut self) {
        (self.announce)(None);
        if let Some(cache) = self.scanner.cache() {
            cache.trim();
        }
    }
}

impl Opener {
    pub fn new(
        settings: Settings,
        scanner: Scanner,
        access: ImageAccess,
        announce: Announce,
    ) -> Self {
        Self {
            settings,
            scanner: Arc::new(scanner),
            announce,
            access,
            scratch: Mutex::default(),
            run_cache: OnceLock::new(),
            purpose: ImageUse::Lint,
            sizes: Sizes::default(),
            root: Mutex::default(),
        }
    }

    /// From now on images are made ready to run as they are read.
    pub fn prepare_to_probe(&mut self, options: &probe::Options) {
        self.purpose = if options.docker {
            ImageUse::ProbeInDocker
        } else {
            ImageUse::ProbeInNamespaces
        };
    }

    pub(super) fn will_probe(&self) -> bool {
        self.purpose != ImageUse::Lint
    }

    /// From now on every file of an image keeps its size.
    pub fn keep_sizes(&mut self) {
        self.sizes = Sizes::OfAll;
    }

    /// The same, and large files are hashed. Only before anything is read.
    pub fn find_copies(&mut self) {
        self.keep_sizes();
        if let Some(scanner) = Arc::get_mut(&mut self.scanner) {
            scanner.find_copies();
        }
    }

    /// From now on wheels are chosen for this machine's Python and glibc, which will run them.
    pub fn choose_wheels_for_this_machine(&mut self) {
        self.settings.own_python = host_python("python3").map(|(_, version)| version);
        self.settings.own_glibc = host_glibc();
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
        self.scratch
            .lock()
            .map(|mut all| all.push(folder))
            .ok()
            .context("cannot keep a temp folder")?;
        Ok(path)
    }

    /// The one folder in which all installations of the run keep what they fetch.
    pub(super) fn run_cache(&self) -> Result<PathBuf> {
        if let Some(folder) = self.run_cache.get() {
            return Ok(folder.clone());
        }
        let folder = self.scratch_folder()?;
        Ok(self.run_cache.get_or_init(|| folder).clone())
    }

    /// Returns the image with the name that it goes by.
    fn read_image<C: Consumer>(
        &self,
        source: &ImageSource,
        arch: Option<Arch>,
        consumer: &C,
    ) -> Result<(String, Image<C::Output>)> {
        let preferred = arch.unwrap_or_else(Arch::host).image_name();
        let request = ImageRequest {
            tag: None,
            platform: self.access.platform.as_deref(),
            preferred,
        };
        source.read(request, &self.access.network, consumer)
    }

    /// Reads the image, and for the probe also makes it ready to run.
    pub(super) fn scan_image(
        &self,
        source: &ImageSource,
        arch: Option<Arch>,
    ) -> Result<(String, Scanned)> {
        if self.purpose == ImageUse::Lint {
            return self.read_image(source, arch, &*self.scanner);
        }
        if self.purpose == ImageUse::ProbeInDocker
            && let Some(local) = source.in_engine()
            && let Ok((label, image)) = self.read_image(&local, arch, &*self.scanner)
        {
            self.set_root(Root::Engine(image.digest.clone()));
            return Ok((label, image));
        }
        let store = self.scratch_folder()?;
        let (label, image) =
            self.read_image(source, arch, &ScanAndUnpack::new(&self.scanner, &store))?;
        let Image {
            digest,
            config,
            layers,
            compressed_bytes,
        } = image;
        let (layers, stored): (Vec<_>, Vec<_>) = layers.into_iter().unzip();
        let root = store.join("root");
        build_root(&stack(stored, Sizes::OfFilesRead), &store, &root)?;
        self.set_root(Root::Folder(root));
        let image = Image {
            digest,
            config,
            layers,
            compressed_bytes,
        };
        Ok((label, image))
    }

    pub(super) fn image(&self, source: &ImageSource, arch: Option<Arch>) -> Result<Target> {
        let timer = StageTimer::start("reading");
        let (label, image) = self.scan_image(source, arch)?;
        let target = self.stack_image(source, label, image)?;
        timer.finish_reading(&target);
        Ok(target)
    }

    pub(super) fn stack_image(
        &self,
        source: &ImageSource,
        label: String,
        image: Scanned,
    ) -> Result<Target> {
        let layer_bytes = image.layers.iter().map(|layer| bytes_of(layer)).collect();
        let tree = stack(image.layers, self.sizes);
        let mut target = Target::new(TargetKind::Image, label.clone(), tree, &self.settings);
        target.variables.extend(
            image
                .config
                .variables()
                .map(|(name, value)| (name.to_owned(), value.to_owned())),
        );
        deploy(&mut target, &image.config, &self.settings.deployment);
        if let ImageSource::Named { name, .. } = source {
            target.provenance.reference = Some(name.clone());
        }
        target.arch = Arch::named(&image.config.architecture()).unwrap_or_default();
        target.provenance.steps = image.config.steps();
        target.provenance.layer_bytes = layer_bytes;
        target.provenance.compressed_bytes = image.compressed_bytes;
        let mut target = target.survey(&self.settings).context(label)?;
        simulate::enter(&mut target);
        simulate::managed::unpack_jars(&mut target);
        Ok(target)
    }

    pub(super) fn rootfs(&self, folder: &Path) -> Result<Target> {
        let timer = StageTimer::start("reading");
        self.set_root(Root::Folder(folder.to_owned()));
        let tree = scan::mount(&self.scanner, folder);
        scan::prefetch(&tree, "/");
        let target = Target::new(TargetKind::RootFs, from_path(folder), tree, &self.settings);
        let target = target.survey(&self.settings)?;
        timer.finish_reading(&target);
        Ok(target)
    }

    pub(super) fn environment(&self, prefix: &Path) -> Result<Target> {
        let timer = StageTimer::start("reading");
        let root = from_path(prefix);
        let tree = scan::mount(&self.scanner, Path::new("/"));
        anyhow::ensure!(
            tree.is_folder(&root),
            "folders below /dev, /proc and /sys are not read"
        );
        scan::prefetch(&tree, &root);
        let mut target = Target::new(TargetKind::Environment, root.clone(), tree, &self.settings);
        target.scope.root = root;
        target.startup.working_folder =
            std::env::current_dir().map_or_else(|_| "/".to_owned(), from_path);

        let overridden: Vec<&str> = self
            .settings
            .env
            .iter()
            .map(|(name, _)| name.as_str())
            .collect();
        let mut assumptions = self.inherit_variables(&mut target, &overridden);
        if prefix.join("conda-meta").is_dir() {
            target
                .variables
                .set("CONDA_PREFIX".to_owned(), target.scope.root.clone());
        }
        if !target.variables.all().contains_key(LIBRARY_PATH) && !overridden.contains(&LIBRARY_PATH)
        {
            assumptions.push(Assumption::new(
                AssumptionKind::NoLibraryPath,
                Subject::default(),
            ));
        }
        target.provenance.assumptions = assumptions;

        let mut target = target.survey(&self.settings)?;
        simulate::activate(&mut target, &overridden);
        timer.finish_reading(&target);
        Ok(target)
    }

    /// Gives an environment the variables of the calling shell, and then those that conda has saved for it. Returns an
    /// assumption for each of the loader's variables, unless `--env` has `overridden` it.
    fn inherit_variables(&self, target: &mut Target, overridden: &[&str]) -> Vec<Assumption> {
        let toolkit = &self.settings.catalog.nvidia.toolkit_variables;
        let inherited: Vec<&str> = INHERITED
            .into_iter()
            .chain(toolkit.iter().map(String::as_str))
            .collect();
        let from_shell = inherited
            .iter()
            .filter_map(|name| Some(((*name).to_owned(), from_path(std::env::var_os(name)?))))
            .collect();
        let mut assumptions = Vec::new();
        for (is_saved, variables) in [(false, from_shell), (true, target.conda_variables())] {
            for (name, value) in variables {
                if !inherited.contains(&name.as_str()) {
                    continue;
                }
                if name.starts_with("LD_") && !overridden.contains(&name.as_str()) {
                    let kind = AssumptionKind::Inherited {
                        value: value.clone(),
                        is_saved,
                    };
                    assumptions.push(Assumption::new(kind, Subject::named(&name)));
                }
                target.variables.set(name, value);
            }
        }
        assumptions
    }

    pub(super) fn base(&self, base: &Path, arch: Option<Arch>) -> Result<Target> {
        match Input::base(base)? {
            Input::Image(source) => self.image(&source, arch),
            _ => self.rootfs(base).with_context(|| from_path(base)),
        }
    }
}
