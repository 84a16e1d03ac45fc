//! The command line.

use std::path::PathBuf;

use clap::{Args, Parser, Subcommand, ValueEnum};

use crate::judge::Severity;
use crate::python::Version;

const EXAMPLES: &str = "\
Examples:
  layoutlint wheel dist/                   check wheels, with their requirements, before they are published
  layoutlint wheel -r requirements.txt     check what a requirements file or a lock file installs
  layoutlint image pytorch:2.6-cu118       check an image from the local engine or a registry
  layoutlint env                           check the active venv or conda environment
  layoutlint support wheels/               list the GPUs and drivers that it has code for
  layoutlint why libnvrtc.so.12 wheels/    see every search for one library

Exit status: 0 nothing at or above --fail-on, 1 findings, 2 could not do the job.";

/// Finds native libraries that are missing, unreachable or mismatched, without running anything.
#[derive(Parser)]
#[command(name = "layoutlint", version, after_help = EXAMPLES, max_term_width = 110)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Subcommands,
}

#[derive(Subcommand)]
pub enum Subcommands {
    /// Lint a container image
    #[command(
        after_help = "Examples:\n  layoutlint image pytorch:2.6-cu118\n  docker save app | layoutlint image - --driver 535"
    )]
    Image {
        /// An OCI layout (DIR or DIR:TAG), an archive (- for stdin), a root folder, or a name in the local engine or a registry
        ///
        /// A path that exists wins, then the Docker or Podman engine, then the registry. The prefixes oci:,
        /// docker-archive:, docker-daemon: and docker:// force one.
        image: PathBuf,
        #[command(flatten)]
        options: Lint,
    },
    /// Lint wheels, installed together
    #[command(
        after_help = "Examples:\n  layoutlint wheel dist/\n  layoutlint wheel dist/ --with deps/ --base debian:12\n  layoutlint wheel -r uv.lock --python 3.12\n  layoutlint wheel --package torch==2.6.0"
    )]
    Wheel {
        /// Wheels, or folders of them
        #[arg(required_unless_present_any = PUBLISHED, value_name = "WHEEL")]
        wheels: Vec<PathBuf>,
        #[command(flatten)]
        published: Published,
        #[command(flatten)]
        install: InstallArgs,
        #[command(flatten)]
        options: Lint,
    },
    /// Lint a venv or conda environment on this machine
    #[command(
        after_help = "Examples:\n  layoutlint env\n  layoutlint env /opt/conda --env LD_LIBRARY_PATH="
    )]
    Env {
        /// The environment's folder [default: the active one]
        prefix: Option<PathBuf>,
        #[command(flatten)]
        options: Lint,
    },
    /// Lint an unpacked root file system
    #[command(
        after_help = "Examples:\n  layoutlint rootfs ./unpacked --entry /app/bin/server\n  layoutlint rootfs /"
    )]
    Rootfs {
        dir: PathBuf,
        #[command(flatten)]
        options: Lint,
    },
    /// Show who loads what
    #[command(
        after_help = "Examples:\n  layoutlint graph wheels/ --entry torch\n  layoutlint graph app:1.5 --format dot | dot -Tsvg > loads.svg"
    )]
    Graph {
        #[command(flatten)]
        any: AnyTarget,
        #[arg(long, value_enum, default_value_t = GraphFormat::Text)]
        format: GraphFormat,
    },
    /// Show every search for one library, stage by stage
    #[command(
        after_help = "Examples:\n  layoutlint why libnvrtc.so.12 wheels/\n  layoutlint why libssl app:1.5"
    )]
    Why {
        /// A library's name, or the start of it
        name: String,
        #[command(flatten)]
        any: AnyTarget,
    },
    /// Show what a release changes; only new findings fail it
    #[command(
        after_help = "Examples:\n  layoutlint diff app:1.4 app:1.5\n  layoutlint diff --package app dist/\n  layoutlint diff -r old.txt -r new.txt"
    )]
    Diff {
        /// The old release, then the new: an image, an environment, a root file system, a wheel or a folder of wheels
        ///
        /// -r or --package may stand in the place of either.
        #[arg(value_name = "RELEASE", required_unless_present_any = PUBLISHED)]
        sides: Vec<PathBuf>,
        #[command(flatten)]
        published: Published,
        #[command(flatten)]
        install: InstallArgs,
        #[command(flatten)]
        options: Lint,
    },
    /// List the GPUs that a target has code for, with the drivers, CPU, glibc and Pythons that it needs
    #[command(
        after_help = "Examples:\n  layoutlint support app:1.5\n  layoutlint support dist/ --format markdown >> NOTES.md"
    )]
    Support {
        #[command(flatten)]
        any: AnyTarget,
        #[arg(long, value_enum, default_value_t = SupportFormat::Text)]
        format: SupportFormat,
    },
    /// Show where a target's bytes are, and which of them could go
    #[command(
        after_help = "Examples:\n  layoutlint size dist/ --gpu h100\n  layoutlint size app:1.5 --format html --output size.html"
    )]
    Size {
        #[command(flatten)]
        any: AnyTarget,
        #[arg(long, value_enum, default_value_t = SizeFormat::Text)]
        format: SizeFormat,
    },
    /// Print the checked fixes as a shell script. This changes nothing itself
    #[command(
        after_help = "Examples:\n  layoutlint fix .venv > fix.sh && sh fix.sh .venv\n  layoutlint fix app:1.5 --format dockerfile > Dockerfile.fixed"
    )]
    Fix {
        #[command(flatten)]
        any: AnyTarget,
        #[arg(long, value_enum, default_value_t = FixFormat::Sh)]
        format: FixFormat,
        /// Leave out a rule
        #[arg(long, value_name = "RULE", value_delimiter = ',')]
        ignore: Vec<String>,
    },
    /// Write new wheels with the checked fixes applied, and lint them again
    #[command(after_help = "Example:\n  layoutlint repair dist/*.whl --wheel-dir wheelhouse")]
    Repair {
        /// Wheels, or folders of them. They are not changed
        #[arg(required = true, value_name = "WHEEL")]
        wheels: Vec<PathBuf>,
        /// The folder for the new wheels
        #[arg(long, short, value_name = "DIR")]
        wheel_dir: PathBuf,
        #[command(flatten)]
        install: InstallArgs,
        #[command(flatten)]
        options: Lint,
    },
    /// Run the loads for real, under the target's own loader. This runs the target's code
    #[command(
        after_help = "Examples:\n  layoutlint probe dist/\n  layoutlint probe app:1.5 --runner docker --require-gpu"
    )]
    Probe {
        #[command(flatten)]
        any: AnyTarget,
        #[command(flatten)]
        arguments: ProbeArgs,
    },
    /// Describe a rule, or list them all
    Explain { rule: Option<String> },
    /// Print the completion script for a shell
    #[command(
        after_help = "Example:\n  layoutlint completions bash > ~/.local/share/bash-completion/completions/layoutlint"
    )]
    Completions { shell: clap_complete::Shell },
}

/// A target whose kind is detected.
#[derive(Args)]
pub struct AnyTarget {
    /// An image, an environment, a root file system, or wheels
    #[arg(required_unless_present_any = PUBLISHED, value_name = "TARGET")]
    pub targets: Vec<PathBuf>,
    #[command(flatten)]
    pub published: Published,
    #[command(flatten)]
    pub install: InstallArgs,
    #[command(flatten)]
    pub common: Common,
}

/// The ids of its arguments.
pub const PUBLISHED: [&str; 2] = ["requirements", "package"];

#[derive(Args, Default)]
#[command(next_help_heading = "Wheels")]
pub struct Published {
    /// A requirements file, pylock.toml or uv.lock; all that it installs is under review
    #[arg(long, short, alias = "requirement", value_name = "FILE")]
    pub requirements: Vec<PathBuf>,
    /// A published wheel, such as torch==2.6.0, with its requirements
    #[arg(long, value_name = "REQUIREMENT")]
    pub package: Vec<String>,
}

#[derive(Args)]
#[command(next_help_heading = "Wheels")]
pub struct InstallArgs {
    /// A wheel, or a folder of them, that is installed too but is not under review
    #[arg(long, value_name = "WHEEL|DIR")]
    pub with: Vec<PathBuf>,
    /// The system beneath the wheels [default: what their manylinux or musllinux tag promises]
    #[arg(long, value_name = "IMAGE")]
    pub base: Option<PathBuf>,
    /// Fetch the wheels' requirements with uv or pip, as is the default; `lowest` also tries the oldest versions that they allow
    #[arg(long, value_enum, value_name = "VERSIONS", num_args = 0..=1, require_equals = true, default_missing_value = "highest")]
    pub resolve: Option<ResolveArg>,
    /// Do not fetch the wheels' requirements; what they would bring is listed as unchecked [env: LAYOUTLINT_NO_RESOLVE=1]
    #[arg(long, conflicts_with = "resolve")]
    pub no_resolve: bool,
    /// Also fetch the requirements of this extra
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    pub extra: Vec<String>,
    /// The Python to install for, where no wheel's tag says, such as 3.12 or 3.14t
    #[arg(long, value_name = "VERSION", value_parser = python)]
    pub python: Option<Version>,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum ResolveArg {
    Highest,
    Lowest,
}

#[derive(Args)]
#[command(next_help_heading = "Report")]
pub struct Lint {
    #[arg(long, value_enum, default_value_t = Format::Text)]
    pub format: Format,
    /// Also write the report in another format to a file, from the same scan
    #[arg(long, value_name = "FORMAT=FILE", value_parser = format_and_file::<Format>)]
    pub also: Vec<(Format, PathBuf)>,
    /// The tracked file that SARIF results and annotations point at [default: pyproject.toml or Dockerfile]
    #[arg(long, value_name = "FILE")]
    pub anchor: Option<String>,
    /// Exit with 1 if a finding is at least this severe [default: error]
    #[arg(long, value_enum, value_name = "LEVEL")]
    pub fail_on: Option<FailOn>,
    /// Also exit with 1 if anything is unchecked in the wheels under review, or in what an image's command reaches
    #[arg(long)]
    pub strict: bool,
    /// Leave out the findings that this baseline accepts
    #[arg(long, value_name = "FILE")]
    pub baseline: Option<PathBuf>,
    /// Accept all present findings, by writing them to a baseline
    #[arg(long, value_name = "FILE")]
    pub write_baseline: Option<PathBuf>,
    /// Show notes in full instead of counting them
    #[arg(long)]
    pub notes: bool,
    /// Leave out a rule
    #[arg(long, value_name = "RULE", value_delimiter = ',')]
    pub ignore: Vec<String>,
    #[command(flatten)]
    pub common: Common,
}

#[derive(Args)]
#[command(next_help_heading = "Run")]
pub struct Common {
    /// Write the result to FILE instead of stdout
    #[arg(long, short, value_name = "FILE")]
    pub output: Option<PathBuf>,
    /// The configuration [default: the nearest layoutlint.toml, or pyproject.toml with [tool.layoutlint]]
    #[arg(long, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// Set a variable in the target's processes; an empty value unsets it
    #[arg(long, value_name = "KEY=VALUE", value_parser = variable)]
    pub env: Vec<(String, String)>,
    /// Judge only this program, library or Python module
    #[arg(long, value_name = "PATH|MODULE")]
    pub entry: Vec<String>,
    /// The platform to take from a multi-platform image, such as linux/arm64 [default: this machine's]
    #[arg(long, value_name = "OS/ARCH")]
    pub platform: Option<String>,
    /// The oldest NVIDIA driver that must work, such as 535 or 535.104.05
    #[arg(long, value_name = "VERSION", value_parser = version)]
    pub driver: Option<String>,
    /// A GPU that must work: a name such as t4, "RTX 5090" or mi300x, or 8.6, sm_120 or gfx942
    #[arg(long, value_name = "GPU", value_delimiter = ',')]
    pub gpu: Vec<String>,
    /// The oldest CPU that must work, one for each architecture: x86-64-v2, sandybridge, zen2, graviton2 ...
    #[arg(long, value_name = "CPU", value_delimiter = ',')]
    pub cpu: Vec<String>,
    /// The most that each wheel's file, or an image's compressed layers, may take: 100MB, 400MiB ...
    #[arg(long, value_name = "SIZE", value_parser = crate::base::bytes::parse)]
    pub max_size: Option<u64>,
    /// How many files to read at once [default: one for each core]
    #[arg(long, short, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=512))]
    pub jobs: Option<u16>,
    /// Neither read nor write the cache
    #[arg(long)]
    pub no_cache: bool,
    /// Talk to the registry without TLS, which is otherwise allowed on loopback only
    #[arg(long)]
    pub plain_http: bool,
    /// Log the stages and their times to stderr; -vv adds each entry point's steps
    #[arg(long, short, action = clap::ArgAction::Count)]
    pub verbose: u8,
    #[command(flatten)]
    pub deployment: DeploymentArgs,
}

#[derive(Args)]
#[command(next_help_heading = "The image as it is deployed")]
pub struct DeploymentArgs {
    /// Start this program in place of the image's ENTRYPOINT and CMD
    #[arg(long, value_name = "PROGRAM")]
    pub entrypoint: Option<String>,
    /// These words in place of the image's CMD, quoted as for a shell
    #[arg(long, value_name = "WORDS", allow_hyphen_values = true)]
    pub cmd: Option<String>,
    /// Run as this user, such as app or 1000:1000
    #[arg(long, value_name = "USER")]
    pub user: Option<String>,
    /// Start in this folder
    #[arg(long, value_name = "DIR")]
    pub workdir: Option<String>,
    /// A file or folder that is mounted at run time, so that nothing is known of it
    #[arg(long, value_name = "PATH")]
    pub mount: Vec<String>,
    /// How the GPU driver gets into the container: toolkit, gke or apptainer [default: toolkit]
    #[arg(long, value_name = "HOST")]
    pub gpu_host: Option<String>,
}

impl DeploymentArgs {
    pub fn first_given(&self) -> Option<&'static str> {
        let options = [
            ("--entrypoint", self.entrypoint.as_ref()),
            ("--cmd", self.cmd.as_ref()),
            ("--user", self.user.as_ref()),
            ("--workdir", self.workdir.as_ref()),
            ("--mount", self.mount.first()),
            ("--gpu-host", self.gpu_host.as_ref()),
        ];
        let (name, _) = options.into_iter().find(|(_, value)| value.is_some())?;
        Some(name)
    }
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Format {
    Text,
    Json,
    Sarif,
    Github,
    Markdown,
    Html,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum FixFormat {
    Sh,
    Dockerfile,
}

#[derive(Args)]
#[command(next_help_heading = "Probe")]
pub struct ProbeArgs {
    #[arg(long, value_enum, default_value_t = ProbeFormat::Text)]
    pub format: ProbeFormat,
    /// Also write the result in another format to a file
    #[arg(long, value_name = "FORMAT=FILE", value_parser = format_and_file::<ProbeFormat>)]
    pub also: Vec<(ProbeFormat, PathBuf)>,
    /// List every check, not only the imports, the calls and the failures
    #[arg(long)]
    pub all: bool,
    /// How an image is entered
    #[arg(long, value_enum, default_value_t = Runner::Namespaces)]
    pub runner: Runner,
    /// Passed to `docker run` [default: all, if this machine has a GPU]
    #[arg(long, value_name = "GPUS")]
    pub gpus: Option<String>,
    /// Exit with 2 where the GPU checks cannot run, instead of skipping them
    #[arg(long)]
    pub require_gpu: bool,
    /// How long one check may take
    #[arg(long, value_name = "SECONDS", default_value_t = 120, value_parser = clap::value_parser!(u32).range(1..=86_400))]
    pub timeout: u32,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Runner {
    Namespaces,
    Docker,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum ProbeFormat {
    Text,
    Json,
    Markdown,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum SizeFormat {
    Text,
    Json,
    Markdown,
    Html,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum SupportFormat {
    Text,
    Json,
    Markdown,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum GraphFormat {
    Text,
    Json,
    Dot,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum FailOn {
    Error,
    Warning,
    Note,
    Never,
}

impl FailOn {
    pub fn is_met_by(self, severity: Severity) -> bool {
        match self {
            Self::Error => severity.is_error(),
            Self::Warning => severity >= Severity::Warning,
            Self::Note => true,
            Self::Never => false,
        }
    }
}

fn format_and_file<T: ValueEnum>(text: &str) -> Result<(T, PathBuf), String> {
    let (format, file) = text
        .split_once('=')
        .filter(|(_, file)| !file.is_empty())
        .ok_or("expected FORMAT=FILE")?;
    Ok((
        T::from_str(format, false).map_err(|_| format!("there is no format `{format}`"))?,
        file.into(),
    ))
}

fn variable(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text
        .split_once('=')
        .filter(|(name, _)| !name.is_empty())
        .ok_or("expected KEY=VALUE")?;
    Ok((name.to_owned(), value.to_owned()))
}

fn python(text: &str) -> Result<Version, &'static str> {
    let rest = text.strip_prefix("3.").filter(|rest| {
        rest.trim_end_matches('t')
            .split('.')
            .all(|part| part.parse::<u8>().is_ok())
    });
    let version = rest
        .and_then(Version::parse)
        .ok_or("expected a Python such as 3.12 or 3.14t")?;
    Ok(Version {
        free_threaded: text.ends_with('t'),
        ..version
    })
}

pub fn version(text: &str) -> Result<String, &'static str> {
    let is_dotted = text.split('.').all(|part| part.parse::<u32>().is_ok());
    if !is_dotted {
        return Err("expected a driver version such as 535 or 535.104.05");
    }
    Ok(text.to_owned())
}
