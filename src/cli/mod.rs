//! Arguments, configuration, progress and exit status.

mod args;
mod baseline;
mod config;
mod destination;
mod diff;
mod lint;
mod output;
mod probe;
mod progress;
mod reads;
mod repair;
mod setup;
mod terminal;
mod verbose;
mod wheelhouse;

use std::process::ExitCode;

use anyhow::Result;
use clap::{ArgMatches, CommandFactory, FromArgMatches};

use crate::fix::Edit;
use crate::pipeline::{Input, Install};
use crate::report::{self, graph::Graph};
use crate::rules::{self, Rule};
use crate::simulate::Simulation;
use args::{
    AnyTarget, Cli, Common, FixFormat, GraphFormat, SizeFormat, Subcommands, SupportFormat,
};
use output::Outputs;
use setup::Setup;

/// Python imports and folders nest deeply, and are followed by recursion.
const STACK: usize = 16 << 20;

pub fn main() -> ExitCode {
    let arguments: Vec<_> = std::env::args_os().skip(1).collect();
    let result = match arguments.split_first() {
        Some((first, rest)) if first == crate::probe::ENTER => crate::probe::enter(rest),
        _ => parse_and_run(),
    };
    match result {
        Ok(clean) => ExitCode::from(u8::from(!clean)),
        Err(error) => {
            terminal::complain(&error);
            ExitCode::from(2)
        }
    }
}

/// Returns whether the result is clean.
fn parse_and_run() -> Result<bool> {
    let matches = Cli::command()
        .try_get_matches()
        .unwrap_or_else(|error| terminal::refuse_arguments(error));
    let command = Cli::from_arg_matches(&matches)
        .unwrap_or_else(|error| error.exit())
        .command;
    let common = command.common();
    verbose::start_log(common.map_or(0, |common| common.verbose))?;
    // With 0, rayon takes one thread for each core.
    let jobs = common.and_then(|common| common.jobs).map_or(0, usize::from);
    let pool = rayon::ThreadPoolBuilder::new()
        .num_threads(jobs)
        .stack_size(STACK)
        .build()?;
    pool.install(|| run(command, &matches))
}

impl Subcommands {
    fn common(&self) -> Option<&Common> {
        match self {
            Self::Image { options, .. }
            | Self::Wheel { options, .. }
            | Self::Env { options, .. }
            | Self::Rootfs { options, .. }
            | Self::Repair { options, .. }
            | Self::Diff { options, .. } => Some(&options.common),
            Self::Graph { any, .. }
            | Self::Support { any, .. }
            | Self::Size { any, .. }
            | Self::Why { any, .. }
            | Self::Fix { any, .. }
            | Self::Probe { any, .. } => Some(&any.common),
            Self::Explain { .. } | Self::Completions { .. } => None,
        }
    }
}

/// Returns whether the result is clean.
fn run(command: Subcommands, matches: &ArgMatches) -> Result<bool> {
    match command {
        Subcommands::Image { image, options } => lint::run(Input::image(&image)?, None, &options),
        Subcommands::Wheel {
            wheels,
            published,
            install,
            options,
        } => lint::run(
            Input::wheels(&wheels)?,
            Some((&install, &published)),
            &options,
        ),
        Subcommands::Env { prefix, options } => {
            lint::run(Input::environment(prefix.as_deref())?, None, &options)
        }
        Subcommands::Rootfs { dir, options } => lint::run(Input::rootfs(&dir)?, None, &options),
        Subcommands::Repair {
            wheels,
            wheel_dir,
            install,
            options,
        } => repair::run(&wheels, &wheel_dir, &install, &options),
        Subcommands::Graph { any, format } => graph(&any, format).map(|()| true),
        Subcommands::Size { any, format } => size(&any, format).map(|()| true),
        Subcommands::Support { any, format } => support(&any, format).map(|()| true),
        Subcommands::Why { name, any } => why(&name, &any).map(|()| true),
        Subcommands::Probe { any, arguments } => probe::run(&any, &arguments),
        Subcommands::Diff {
            sides,
            published,
            install,
            options,
        } => diff::run(
            diff::sides_in_order(sides, published, matches)?,
            &install,
            &options,
        ),
        Subcommands::Fix {
            any,
            format,
            ignore,
        } => fix(&any, format, &ignore).map(|()| true),
        Subcommands::Completions { shell } => completions(shell).map(|()| true),
        Subcommands::Explain { rule } => explain(rule.as_deref()).map(|()| true),
    }
}

impl AnyTarget {
    /// `ignored` are rules to leave out.
    fn open(&self, ignored: &[String]) -> Result<Job> {
        let setup = Setup::new(&self.common, Some(&self.install), ignored)?;
        let input = Input::detect(&self.targets)?;
        let install = setup.install(&input, &self.install, &self.published);
        Ok(Job {
            setup,
            input,
            install,
        })
    }
}

/// One target, and the pipeline that is to work on it.
struct Job {
    setup: Setup,
    input: Input,
    install: Install,
}

impl Job {
    /// For the commands that have one result.
    fn check_output(&self, common: &Common) -> Result<Outputs<()>> {
        let reads = self.setup.reads([(&self.input, &self.install)])?;
        Outputs::check((), common.output.as_deref(), &[], &reads)
    }

    fn simulate(
        &self,
        traced: Option<&str>,
        visit: impl FnMut(&Simulation) -> Result<()>,
    ) -> Result<()> {
        self.setup
            .pipeline
            .simulate(&self.input, &self.install, traced, visit)
    }
}

fn graph(any: &AnyTarget, format: GraphFormat) -> Result<()> {
    let job = any.open(&[])?;
    let output = job.check_output(&any.common)?;
    let mut graph = Graph::default();
    job.simulate(None, |simulation| {
        graph.add(simulation.target(), &simulation.traces);
        Ok(())
    })?;
    output.write(|()| match format {
        GraphFormat::Text => Ok(graph.text()),
        GraphFormat::Json => report::json::render(&graph),
        GraphFormat::Dot => Ok(graph.dot()),
    })
}

fn support(any: &AnyTarget, format: SupportFormat) -> Result<()> {
    let job = any.open(&[])?;
    let output = job.check_output(&any.common)?;
    let support = job.setup.pipeline.support(&job.input, &job.install)?;
    output.write(|()| match format {
        SupportFormat::Text => Ok(report::support::render(&support)),
        SupportFormat::Json => report::json::render(&support),
        SupportFormat::Markdown => Ok(report::markdown::render_support(&support)),
    })
}

fn size(any: &AnyTarget, format: SizeFormat) -> Result<()> {
    let mut job = any.open(&[])?;
    job.setup.pipeline.opener.find_copies();
    let output = job.check_output(&any.common)?;
    let size = job.setup.pipeline.size(&job.input, &job.install)?;
    output.write(|()| match format {
        SizeFormat::Text => Ok(report::size::text(&size)),
        SizeFormat::Json => report::json::render(&size),
        SizeFormat::Markdown => Ok(report::size::markdown(&size)),
        SizeFormat::Html => Ok(report::html::size::render(&size)),
    })
}

fn why(name: &str, any: &AnyTarget) -> Result<()> {
    let job = any.open(&[])?;
    let output = job.check_output(&any.common)?;
    let mut text = String::new();
    job.simulate(Some(name), |simulation| {
        text += &report::why::render(simulation.target(), &simulation.traces, name);
        Ok(())
    })?;
    output.write(|()| Ok(text.clone()))
}

fn fix(any: &AnyTarget, format: FixFormat, ignored: &[String]) -> Result<()> {
    let job = any.open(ignored)?;
    let output = job.check_output(&any.common)?;
    // A script cannot change the variables of the processes that come after it.
    let can_do = |edit: &Edit| format == FixFormat::Dockerfile || !edit.is_of_variable();
    let (target, items) = job.setup.pipeline.fix(&job.input, &job.install, can_do)?;
    output.write(|()| match format {
        FixFormat::Sh => Ok(report::script::shell(&target, &items)),
        FixFormat::Dockerfile => Ok(report::dockerfile::render(&target, &items)),
    })
}

fn explain(rule: Option<&str>) -> Result<()> {
    let text = match rule {
        Some(name) => Rule::named(name)?.text.to_owned(),
        None => rules::ALL
            .iter()
            .map(|rule| format!("{:<24}{}\n", rule.name, rule.summary()))
            .collect(),
    };
    terminal::print(&text)
}

fn completions(shell: clap_complete::Shell) -> Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "layoutlint", &mut script);
    terminal::print(&String::from_utf8_lossy(&script))
}
