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
mod setup;
mod terminal;

use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, Parser};

use crate::fix::Edit;
use crate::pipeline::{Input, Install};
use crate::report::{self, graph::Graph};
use crate::rules::{self, Rule};
use args::{AnyTarget, Cli, Command, Common, FixFormat, GraphFormat, SupportFormat};
use output::Outputs;
use setup::Setup;

/// Python imports and folders nest deeply, and are followed by recursion.
const STACK: usize = 16 << 20;

pub fn main() -> ExitCode {
    let arguments: Vec<_> = std::env::args_os().skip(1).collect();
    let result = match arguments.split_first() {
        Some((first, rest)) if first == crate::probe::ENTER => crate::probe::enter(rest),
        _ => {
            let command = Cli::parse().command;
            let jobs = command.common().and_then(|common| common.jobs).map_or(0, usize::from);
            let pool = rayon::ThreadPoolBuilder::new().num_threads(jobs).stack_size(STACK).build();
            pool.map_err(Into::into).and_then(|pool| pool.install(|| run(command)))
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
fn run(command: Command) -> Result<bool> {
    let nothing_more = Install::default();
    match command {
        Command::Image { image, options } => lint::run(Input::image(&image)?, &nothing_more, &options),
        Command::Wheel { wheels, install, options } => {
            lint::run(Input::wheels(&wheels)?, &install.settings(), &options)
        }
        Command::Env { prefix, options } => lint::run(Input::environment(prefix.as_deref())?, &nothing_more, &options),
        Command::Rootfs { dir, options } => lint::run(Input::rootfs(&dir)?, &nothing_more, &options),
        Command::Graph { any, format } => graph(&any, format).map(|()| true),
        Command::Support { any, format } => support(&any, format).map(|()| true),
        Command::Why { name, any } => why(&name, &any).map(|()| true),
        Command::Probe { any, arguments } => probe::run(&any, &arguments),
        Command::Diff { old, new, install, options } => lint::diff([&old, &new], &install.settings(), &options),
        Command::Fix { any, format, ignore } => fix(&any, format, &ignore).map(|()| true),
        Command::Completions { shell } => completions(shell).map(|()| true),
        Command::Explain { rule } => explain(rule.as_deref()).map(|()| true),
    }
}

/// For the commands that have one result.
fn prepare(any: &AnyTarget, ignored: &[String]) -> Result<(Setup, Input, Outputs<()>)> {
    let (setup, input) = (Setup::new(&any.common, ignored)?, Input::detect(&any.targets)?);
    let reads = setup.reads(std::slice::from_ref(&input), &any.install.settings())?;
    Ok((setup, input, Outputs::check(((), any.common.output.as_deref()), &[], &reads)?))
}

fn graph(any: &AnyTarget, format: GraphFormat) -> Result<()> {
    let ((setup, input, output), mut graph) = (prepare(any, &[])?, Graph::default());
    setup.pipeline.simulate(&input, &any.install.settings(), None, |simulation| {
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
    let (setup, input, output) = prepare(any, &[])?;
    let support = setup.pipeline.support(&input, &any.install.settings())?;
    output.write(|()| match format {
        SupportFormat::Text => Ok(report::support::render(&support)),
        SupportFormat::Json => report::json::render(&support),
        SupportFormat::Markdown => Ok(report::markdown::render_support(&support)),
    })
}

fn why(name: &str, any: &AnyTarget) -> Result<()> {
    let ((setup, input, output), mut text) = (prepare(any, &[])?, String::new());
    setup.pipeline.simulate(&input, &any.install.settings(), Some(name), |simulation| {
        text += &report::why::render(simulation.target(), &simulation.traces, name);
        Ok(())
    })?;
    output.write(|()| Ok(text.clone()))
}

fn fix(any: &AnyTarget, format: FixFormat, ignored: &[String]) -> Result<()> {
    let (setup, input, output) = prepare(any, ignored)?;
    // A script cannot change the variables of the processes that come after it.
    let can_do = |edit: &Edit| format == FixFormat::Dockerfile || !edit.is_of_variable();
    let (target, items) = setup.pipeline.fix(&input, &any.install.settings(), can_do)?;
    output.write(|()| match format {
        FixFormat::Sh => Ok(report::script::shell(&target, &items)),
        FixFormat::Dockerfile => Ok(report::dockerfile::render(&target, &items)),
    })
}

fn explain(rule: Option<&str>) -> Result<()> {
    let text = match rule {
        Some(name) => Rule::named(name)?.text.to_owned(),
        None => rules::ALL.iter().map(|rule| format!("{:<24}{}\n", rule.name, rule.summary())).collect(),
    };
    terminal::print(&text)
}

fn completions(shell: clap_complete::Shell) -> Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "layoutlint", &mut script);
    terminal::print(&String::from_utf8_lossy(&script))
}
