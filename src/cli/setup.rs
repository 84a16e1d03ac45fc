//! Builds the pipeline from the options, the configuration and the environment.

use std::mem::take;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use indicatif::ProgressBar;

use super::args::{self, Common, Published};
use super::config::{Config, Resolve};
use super::progress;
use super::reads::Reads;
use crate::base::text;
use crate::elf::Arch;
use crate::model::{Deployment, Settings};
use crate::pipeline::{ImageAccess, Input, Install, Opener, Pipeline, Resolution, Reviewer};
use crate::rules::Rule;
use crate::rules::{Level, Policy};
use crate::scan::{Cache, Scanner};
use crate::source::{Network, path_variable, variable};

/// Holds the facts of some forty GPU images.
const CACHE_MIB: u64 = 1024;
const TIMEOUT_SECONDS: u64 = 60;

pub struct Setup {
    pub pipeline: Pipeline,
    /// Without what the pipeline has taken of it.
    pub config: Config,
    /// `LAYOUTLINT_NO_RESOLVE`, which outranks the configuration but not the options.
    no_resolve: bool,
    /// An option on the command line that only an image can take.
    image_option: Option<&'static str>,
}

/// A whole number from the environment.
fn setting(name: &str, default: u64) -> Result<u64> {
    variable(name).map_or(Ok(default), |value| {
        value
            .parse()
            .with_context(|| format!("{name}={value}: expected a whole number"))
    })
}

/// A switch from the environment. A word that is neither yes nor no is refused, since it may be meant as either.
fn switch(name: &str) -> Result<bool> {
    let value = variable(name).unwrap_or_default();
    match value.to_lowercase().as_str() {
        "1" | "true" | "yes" | "on" => Ok(true),
        "" | "0" | "false" | "no" | "off" => Ok(false),
        _ => bail!("{name}={value}: expected 1 or 0"),
    }
}

fn cache_folder() -> Option<PathBuf> {
    if let Some(folder) = path_variable("LAYOUTLINT_CACHE_DIR") {
        return Some(folder);
    }
    let caches = match path_variable("XDG_CACHE_HOME") {
        Some(folder) if folder.is_absolute() => folder,
        _ => std::env::home_dir()?.join(".cache"),
    };
    Some(caches.join("layoutlint"))
}

/// The machine of `--platform`, such as `linux/arm64/v8`.
fn arch_of(platform: &str) -> Result<Arch> {
    let rest = platform.strip_prefix("linux/").unwrap_or(platform);
    let name = rest.split('/').next().unwrap_or_default();
    Arch::named(name)
        .with_context(|| format!("--platform {platform}: expected linux/amd64 or linux/arm64"))
}

fn deployment(options: &args::DeploymentArgs, config: &mut Config) -> Result<Deployment> {
    let cmd = options.cmd.as_ref().or(config.cmd.as_ref());
    // The words are not repeated, since they may hold a secret.
    let words = cmd.map(|line| shlex::split(line).context("--cmd: a quote is not closed"));
    let deployment = Deployment {
        entrypoint: options.entrypoint.clone().or(config.entrypoint.take()),
        cmd: words.transpose()?,
        user: options.user.clone().or(config.user.take()),
        workdir: options.workdir.clone().or(config.workdir.take()),
        mounts: [&options.mount[..], &config.mounts].concat(),
    };
    for path in &deployment.mounts {
        ensure!(
            path.starts_with('/') && !path.contains(':'),
            "--mount {path}: expected an absolute path within the container"
        );
    }
    if let Some(folder) = &deployment.workdir {
        ensure!(
            folder.starts_with('/'),
            "--workdir {folder}: expected an absolute path"
        );
    }
    Ok(deployment)
}

fn settings(
    options: &Common,
    install: Option<&args::InstallArgs>,
    config: &mut Config,
) -> Result<Settings> {
    let catalog = config.catalog()?;
    let gpus = config.gpus(&options.gpu, &catalog)?.into();
    let driver = options
        .driver
        .as_deref()
        .or(config.driver.as_deref())
        .map(text::numbers);
    let gpu_host = match (&options.deployment.gpu_host, &config.gpu_host) {
        (Some(name), _) => catalog
            .gpu_hosts
            .named(name)
            .with_context(|| format!("--gpu-host {name}"))?,
        (None, Some(name)) => catalog
            .gpu_hosts
            .named(name)
            .with_context(|| format!("the configuration's gpu-host, {name}"))?,
        (None, None) => catalog.gpu_hosts.usual(),
    };
    let cpus = config.cpus(&options.cpu, &catalog)?;
    Ok(Settings {
        cpus,
        max_size: config.max_size(options.max_size)?,
        catalog: Arc::new(catalog),
        env: options.env.clone(),
        provided: take(&mut config.provided).into_iter().collect(),
        driver,
        gpu_host,
        gpus,
        arch: options.platform.as_deref().map(arch_of).transpose()?,
        expects_command: false,
        deployment: deployment(&options.deployment, config)?,
        python: install.and_then(|install| install.python),
        own_python: None,
        own_glibc: None,
    })
}

fn reviewer(options: &Common, ignored: &[String], config: &mut Config) -> Result<Reviewer> {
    let mut policy = Policy {
        levels: take(&mut config.rules),
        ignores: take(&mut config.ignore),
    };
    for name in ignored {
        policy
            .levels
            .insert(Rule::named(name)?.name.to_owned(), Level::Off);
    }
    let entries = if options.entry.is_empty() {
        take(&mut config.entries)
    } else {
        options.entry.clone()
    };
    Ok(Reviewer { entries, policy })
}

fn opener(options: &Common, settings: Settings) -> Result<Opener> {
    let cache_bytes = setting("LAYOUTLINT_CACHE_MIB", CACHE_MIB)?.saturating_mul(1 << 20);
    let seconds = setting("LAYOUTLINT_TIMEOUT", TIMEOUT_SECONDS)?.clamp(1, 86_400);
    // The bar would be drawn over the lines of the log.
    let bar = if options.verbose > 0 {
        ProgressBar::hidden()
    } else {
        progress::bar()
    };
    let network = Network {
        plain_http: options.plain_http,
        timeout: Duration::from_secs(seconds),
        tell: progress::teller(bar.clone()),
    };
    let access = ImageAccess {
        platform: options.platform.clone(),
        network,
    };
    let marks = settings.catalog.marks();
    let cache = match cache_folder() {
        Some(folder) if !options.no_cache => Some(Cache::new(folder, cache_bytes, &marks)),
        _ => None,
    };
    let scanner = Scanner::new(marks, cache, Box::new(bar.clone()))?;
    let announce = Box::new(move |work: Option<&str>| match work {
        Some(work) => bar.set_message(work.to_owned()),
        None => bar.finish_and_clear(),
    });
    Ok(Opener::new(settings, scanner, access, announce))
}

impl Setup {
    /// `ignored` are rules to leave out.
    pub fn new(
        options: &Common,
        install: Option<&args::InstallArgs>,
        ignored: &[String],
    ) -> Result<Self> {
        let mut config = Config::find(options.config.as_deref())?;
        let settings = settings(options, install, &mut config)?;
        let reviewer = reviewer(options, ignored, &mut config)?;
        let opener = opener(options, settings)?;
        Ok(Self {
            pipeline: Pipeline { opener, reviewer },
            config,
            no_resolve: switch("LAYOUTLINT_NO_RESOLVE")?,
            image_option: options.deployment.first_given(),
        })
    }

    /// What goes with `input`. The configuration speaks only of wheels, and only where the options are silent.
    pub fn install(
        &self,
        input: &Input,
        options: &args::InstallArgs,
        published: &Published,
    ) -> Install {
        let mut install = Install {
            with: options.with.clone(),
            base: options.base.clone(),
            resolve: options.resolve.map(|versions| match versions {
                args::ResolveArg::Highest => Resolution::Highest,
                args::ResolveArg::Lowest => Resolution::Lowest,
            }),
            extras: options.extra.clone(),
            listings: published.requirements.clone(),
            packages: published.package.clone(),
        };
        let Input::Wheels(files) = input else {
            return install;
        };
        install.base = install.base.or_else(|| self.config.base.clone());
        // The rest describes the project's own wheels, and not what a file or a name installs.
        if files.is_empty() || !published.requirements.is_empty() {
            return install;
        }
        if install.resolve.is_none() && !options.no_resolve && !self.no_resolve {
            install.resolve = match self.config.resolve {
                Resolve::Off => None,
                Resolve::Highest => Some(Resolution::Highest),
                Resolve::Lowest => Some(Resolution::Lowest),
            };
        }
        if install.extras.is_empty() && install.resolve.is_some() {
            install.extras.clone_from(&self.config.extras);
        }
        install
    }

    /// The configuration may describe an image and wheels at once, but an option must not go unheard.
    fn check_options_fit(&self, has_image: bool) -> Result<()> {
        if let Some(option) = self.image_option
            && !has_image
        {
            bail!("{option} goes with images only; name what to judge with --entry");
        }
        Ok(())
    }

    /// The files that opening `inputs` will read.
    pub fn reads<'a>(
        &self,
        inputs: impl IntoIterator<Item = (&'a Input, &'a Install)>,
    ) -> Result<Reads> {
        let reads = Reads::default().with(self.config.files(), "configuration");
        let inputs = Vec::from_iter(inputs);
        let mut kinds = inputs.iter();
        self.check_options_fit(kinds.any(|(input, _)| matches!(input, Input::Image(_))))?;
        inputs
            .into_iter()
            .try_fold(reads, |reads, (input, install)| {
                reads.with_target(input, install)
            })
    }
}
