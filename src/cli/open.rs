//! Reads an input and makes targets of it.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use indicatif::ProgressBar;

use super::args::{Common, Install};
use super::locate::{ImageSource, Input, wheel_files};
use super::progress;
use crate::catalog::Catalog;
use crate::elf::Arch;
use crate::scan::{self, Scanner};
use crate::source::{self, Consumer, Image, Request, Slice};
use crate::target::{Kind, Settings, Target, Wheel};
use crate::text::{self, from_path};
use crate::tree::Tree;

/// The variables of the calling shell that an environment's processes are given.
const INHERITED: [&str; 7] =
    ["LD_LIBRARY_PATH", "LD_PRELOAD", "LD_BIND_NOW", "PYTHONPATH", "CUDA_HOME", "CUDA_PATH", "CONDA_PREFIX"];

pub struct Opener<'a> {
    options: &'a Common,
    settings: Settings,
    scanner: Arc<Scanner>,
    bar: ProgressBar,
}

impl Drop for Opener<'_> {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}

impl<'a> Opener<'a> {
    pub fn new(options: &'a Common) -> Result<Self> {
        let catalog = Catalog::built_in()?;
        let arch = |platform: &String| {
            let name = platform.strip_prefix("linux/").unwrap_or(platform).split('/').next().unwrap_or_default();
            Arch::named(name).with_context(|| format!("--platform {platform}: expected linux/amd64 or linux/arm64"))
        };
        let arch = options.platform.as_ref().map(arch).transpose()?;
        let bar = progress::bar();
        let scanner = Arc::new(Scanner::new(catalog.marks(), Box::new(bar.clone()))?);
        let driver = options.driver.as_deref().map(text::numbers);
        let settings =
            Settings { catalog: Arc::new(catalog), env: options.env.clone(), provided: Vec::new(), driver, arch };
        Ok(Self { options, settings, scanner, bar })
    }

    pub fn open(self, input: &Input, install: &Install) -> Result<Vec<Target>> {
        let is_plain = install.with.is_empty() && install.base.is_none();
        ensure!(is_plain || matches!(input, Input::Wheels(_)), "--with and --base go with wheels only");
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
        let preferred = arch.unwrap_or_else(Arch::host).image_name();
        let request = |tag: &'_ Option<String>| (tag.clone(), self.options.platform.as_deref());
        let (name, kind, (tag, platform)) = match source {
            ImageSource::Layout(path, tag) => (from_path(path), "OCI layout", request(tag)),
            ImageSource::Archive(path, tag) => (from_path(path), "archive", request(tag)),
            ImageSource::Stdin => ("stdin".to_owned(), "archive", request(&None)),
        };
        let request = Request { tag: tag.as_deref(), platform, preferred };
        let read = || match source {
            ImageSource::Layout(folder, _) => source::read_layout(folder, &request, consumer),
            ImageSource::Archive(path, _) if path.is_file() => {
                source::read_archive(Slice::open(path)?, &request, consumer)
            }
            ImageSource::Archive(pipe, _) => source::read_stream(std::fs::File::open(pipe)?, &request, consumer),
            ImageSource::Stdin => {
                ensure!(!std::io::IsTerminal::is_terminal(&std::io::stdin()), "it is a terminal; pipe an archive in");
                source::read_stream(std::io::stdin(), &request, consumer)
            }
        };
        let image = read().with_context(|| name.clone())?;
        Ok((format!("{name} ({kind}, {})", image.digest), image))
    }

    fn image(&self, source: &ImageSource, arch: Option<Arch>) -> Result<Target> {
        let (label, image) = self.read_image(source, arch, &*self.scanner)?;
        let mut tree = Tree::default();
        image.layers.into_iter().zip(1..).for_each(|(entries, layer)| tree.stack(&entries, layer));
        let mut target = Target::new(Kind::Image, label.clone(), tree, &self.settings);
        let settings = image.config.config.clone().unwrap_or_default();
        let variables = settings.env.iter().flatten().filter_map(|line| line.split_once('='));
        target.env = variables.map(|(name, value)| (name.to_owned(), value.to_owned())).collect();
        target.working_folder = crate::paths::normalize(&settings.working_dir.unwrap_or_default());
        target.command = settings.entrypoint.into_iter().chain(settings.cmd).flatten().next();
        target.arch = Arch::named(&image.config.architecture).unwrap_or_default();
        target.steps = image.config.steps();
        target.survey(&self.settings).context(label)
    }

    fn rootfs(&self, folder: &Path) -> Result<Target> {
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
        let wheels = self.read_wheels(&all, files.len())?;
        let arch = Wheel::platform_for(&wheels, self.settings.arch).0;
        let base = install.base.as_deref().map(|base| self.base(base, arch)).transpose()?;
        Ok(vec![Target::from_wheels(&wheels, base.as_ref(), &self.settings)?])
    }

    fn base(&self, base: &Path, arch: Option<Arch>) -> Result<Target> {
        match base.is_dir() && !source::is_layout(base) {
            true => self.rootfs(base).with_context(|| from_path(base)),
            false => self.image(&ImageSource::find(base)?, arch),
        }
    }
}
