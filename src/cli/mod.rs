//! Arguments, configuration, progress and exit status.

mod args;
mod baseline;
mod config;
mod destination;
mod lint;
mod output;
mod probe;
mod progress;
mod reads;
mod repair;
mod setup;
mod terminal;
mod wheelhouse;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::{ArgMatches, CommandFactory, FromArgMatches};

use crate::fix::Edit;
use crate::pipeline::{Input, Install};
use crate::report::{self, graph::Graph};
use crate::rules::{self, Rule};
use args::{
    AnyTarget, Cli, Command, Common, FixFormat, GraphFormat, PUBLISHED, Published, SupportFormat,
};
use output::Outputs;
use setup::Setup;

/// Python imports and folders nest deeply, and are followed by recursion.
const STACK: usize = 16 << 20;

pub fn main() -> ExitCode {
    let arguments: Vec<_> = std::env::args_os().skip(1).collect();
    let result = match arguments.split_first() {
        Some((first, rest)) if first == crate::probe::ENTER => crate::probe::enter(rest),
        _ => {
            let matches = Cli::command()
                .try_get_matches()
                .unwrap_or_else(|error| terminal::refuse_arguments(error));
            let command = Cli::from_arg_matches(&matches)
                .unwrap_or_else(|error| error.exit())
                .command;
            let jobs = command
                .common()
                .and_then(|common| common.jobs)
                .map_or(0, usize::from);
            let pool = rayon::ThreadPoolBuilder::new()
                .num_threads(jobs)
                .stack_size(STACK)
                .build();
            pool.map_err(Into::into)
                .and_then(|pool| pool.install(|| run(command, &matches)))
        }
    };
    match result {
        Ok(clean) => ExitCode::from(u8::from(!clean)),
        Err(error) => {
            terminal::complain(&error);
            ExitCode::from(2)
        }
    }
}

impl Command {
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
            | Self::Why { any, .. }
            | Self::Fix { any, .. }
            | Self::Probe { any, .. } => Some(&any.common),
            Self::Explain { .. } | Self::Completions { .. } => None,
        }
    }
}

/// Returns whether the result is clean.
fn run(command: Command, matches: &ArgMatches) -> Result<bool> {
    match command {
        Command::Image { image, options } => lint::run(Input::image(&image)?, None, &options),
        Command::Wheel {
            wheels,
            published,
            install,
            options,
        } => lint::run(
            Input::wheels(&wheels)?,
            Some((&install, &published)),
            &options,
        ),
        Command::Env { prefix, options } => {
            lint::run(Input::environment(prefix.as_deref())?, None, &options)
        }
        Command::Rootfs { dir, options } => lint::run(Input::rootfs(&dir)?, None, &options),
        Command::Repair {
            wheels,
            wheel_dir,
            install,
            options,
        } => repair::run(&wheels, &wheel_dir, &install, &options),
        Command::Graph { any, format } => graph(&any, format).map(|()| true),
        Command::Support { any, format } => support(&any, format).map(|()| true),
        Command::Why { name, any } => why(&name, &any).map(|()| true),
        Command::Probe { any, arguments } => probe::run(&any, &arguments),
        Command::Diff {
            sides,
            published,
            install,
            options,
        } => lint::diff(in_order(sides, published, matches)?, &install, &options),
        Command::Fix {
            any,
            format,
            ignore,
        } => fix(&any, format, &ignore).map(|()| true),
        Command::Completions { shell } => completions(shell).map(|()| true),
        Command::Explain { rule } => explain(rule.as_deref()).map(|()| true),
    }
}

/// The two sides of a `diff`, in the order in which they were typed.
fn in_order(
    paths: Vec<PathBuf>,
    published: Published,
    matches: &ArgMatches,
) -> Result<[(Input, Published); 2]> {
    let places = |id| {
        matches
            .subcommand()
            .and_then(|(_, own)| own.indices_of(id))
            .into_iter()
            .flatten()
    };
    let fetched = |requirements, package| {
        Ok((
            Input::Wheels(Vec::new()),
            Published {
                requirements,
                package,
            },
        ))
    };
    let named = paths
        .into_iter()
        .map(|path| Ok((Input::detect(&[path])?, Published::default())));
    let files = published
        .requirements
        .into_iter()
        .map(|file| fetched(vec![file], Vec::new()));
    let packages = published
        .package
        .into_iter()
        .map(|package| fetched(Vec::new(), vec![package]));
    let mut sides: Vec<_> = places("sides")
        .chain(PUBLISHED.into_iter().flat_map(places))
        .zip(named.chain(files).chain(packages))
        .collect();
    sides.sort_by_key(|(place, _)| *place);
    let sides: Vec<_> = sides
        .into_iter()
        .map(|(_, side)| side)
        .collect::<Result<_>>()?;
    sides
        .try_into()
        .ok()
        .context("diff takes two releases, the old and then the new; each is a target, -r FILE or --package NAME")
}

impl AnyTarget {
    fn open(&self, ignored: &[String]) -> Result<(Setup, Input, Install)> {
        let (setup, input) = (
            Setup::new(&self.common, Some(&self.install), ignored)?,
            Input::detect(&self.targets)?,
        );
        let install = setup.install(&input, &self.install, &self.published);
        Ok((setup, input, install))
    }
}

/// For the commands that have one result.
fn prepare(any: &AnyTarget, ignored: &[String]) -> Result<(Setup, Input, Install, Outputs<()>)> {
    let (setup, input, install) = any.open(ignored)?;
    let output = Outputs::check(
        ((), any.common.output.as_deref()),
        &[],
        &setup.reads([(&input, &install)])?,
    )?;
    Ok((setup, input, install, output))
}

fn graph(any: &AnyTarget, format: GraphFormat) -> Result<()> {
    let ((setup, input, install, output), mut graph) = (prepare(any, &[])?, Graph::default());
    setup
        .pipeline
        .simulate(&input, &install, None, |simulation| {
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
    let (setup, input, install, output) = prepare(any, &[])?;
    let support = setup.pipeline.support(&input, &install)?;
    output.write(|()| match format {
        SupportFormat::Text => Ok(report::support::render(&support)),
        SupportFormat::Json => report::json::render(&support),
        SupportFormat::Markdown => Ok(report::markdown::render_support(&support)),
    })
}

fn why(name: &str, any: &AnyTarget) -> Result<()> {
    let ((setup, input, install, output), mut text) = (prepare(any, &[])?, String::new());
    setup
        .pipeline
        .simulate(&input, &install, Some(name), |simulation| {
            text += &report::why::render(simulation.target(), &simulation.traces, name);
            Ok(())
        })?;
    output.write(|()| Ok(text.clone()))
}

fn fix(any: &AnyTarget, format: FixFormat, ignored: &[String]) -> Result<()> {
    let (setup, input, install, output) = prepare(any, ignored)?;
    // A script cannot change the variables of the processes that come after it.
    let can_do = |edit: &Edit| format == FixFormat::Dockerfile || !edit.is_of_variable();
    let (target, items) = setup.pipeline.fix(&input, &install, can_do)?;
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
