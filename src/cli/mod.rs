//! Arguments, configuration, progress and exit status.

mod args;
mod baseline;
mod config;
mod destination;
mod images;
mod lint;
mod locate;
mod open;
mod output;
mod probe;
mod progress;
mod reads;
mod resolve;
mod terminal;

use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, Parser};

use crate::fix::{Edit, Fixer};
use crate::report::{self, graph::Graph};
use crate::rules::{self, Rule};
use args::{AnyTarget, Cli, Command, Common, FixFormat, GraphFormat, Install};
use locate::Input;
use open::Opener;
use output::Outputs;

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
            Self::Graph { any, .. } | Self::Why { any, .. } | Self::Fix { any, .. } | Self::Probe { any, .. } => {
                Some(&any.common)
            }
            Self::Explain { .. } | Self::Completions { .. } => None,
        }
    }
}

/// Returns whether the result is clean.
fn run(command: Command) -> Result<bool> {
    let nothing_more = Install::default();
    match command {
        Command::Image { image, options } => lint::run(Input::image(&image)?, &nothing_more, &options),
        Command::Wheel { wheels, install, options } => lint::run(Input::wheels(&wheels)?, &install, &options),
        Command::Env { prefix, options } => lint::run(Input::environment(prefix.as_deref())?, &nothing_more, &options),
        Command::Rootfs { dir, options } => lint::run(Input::rootfs(&dir)?, &nothing_more, &options),
        Command::Graph { any, format } => graph(&any, format).map(|()| true),
        Command::Why { name, any } => why(&name, &any).map(|()| true),
        Command::Probe { any, arguments } => probe::run(&any, &arguments),
        Command::Diff { old, new, install, options } => lint::diff([&old, &new], &install, &options),
        Command::Fix { any, format, ignore } => fix(&any, format, &ignore).map(|()| true),
        Command::Completions { shell } => completions(shell).map(|()| true),
        Command::Explain { rule } => explain(rule.as_deref()).map(|()| true),
    }
}

/// For the commands that have one result.
fn input_and_output(any: &AnyTarget, opener: &Opener) -> Result<(Input, Outputs<()>)> {
    let input = Input::detect(&any.targets)?;
    let reads = opener.reads(std::slice::from_ref(&input), &any.install)?;
    Ok((input, Outputs::check(((), any.common.output.as_deref()), &[], &reads)?))
}

fn graph(any: &AnyTarget, format: GraphFormat) -> Result<()> {
    let (opener, mut graph) = (Opener::new(&any.common)?, Graph::default());
    let (input, output) = input_and_output(any, &opener)?;
    for target in opener.open(&input, &any.install)? {
        graph.add(&target, &opener.simulator(None).runs(&target)?);
    }
    let text = match format {
        GraphFormat::Text => graph.text(),
        GraphFormat::Json => report::json::render(&graph)?,
        GraphFormat::Dot => graph.dot(),
    };
    output.write(|()| Ok(text.clone()))
}

fn why(name: &str, any: &AnyTarget) -> Result<()> {
    let (opener, mut text) = (Opener::new(&any.common)?, String::new());
    let (input, output) = input_and_output(any, &opener)?;
    for target in opener.open(&input, &any.install)? {
        text += &report::why::render(&target, &opener.simulator(Some(name)).runs(&target)?, name);
    }
    output.write(|()| Ok(text.clone()))
}

fn fix(any: &AnyTarget, format: FixFormat, ignored: &[String]) -> Result<()> {
    let mut opener = Opener::new(&any.common)?;
    opener.ignore(ignored)?;
    let (input, output) = input_and_output(any, &opener)?;
    let [target] = &opener.open(&input, &any.install)?[..] else {
        anyhow::bail!(
            "these wheels make several installations, and a script mends one; name the wheels of one Python and platform"
        );
    };
    let simulator = opener.simulator(None);
    let analysis = simulator.analyse(target, simulator.runs(target)?);
    let groups = rules::check(&analysis, &opener.policy);
    let fixer = Fixer::new(&simulator, &analysis, &opener.policy, &groups);
    let text = match format {
        FixFormat::Sh => report::script::shell(target, &fixer.script(|edit| !matches!(edit, Edit::LibraryPath { .. }))),
        FixFormat::Dockerfile => report::script::dockerfile(target, &fixer.script(|_| true)),
    };
    output.write(|()| Ok(text.clone()))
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
