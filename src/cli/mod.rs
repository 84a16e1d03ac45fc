//! Arguments, configuration, progress and exit status.

mod args;
mod images;
mod locate;
mod open;
mod output;
mod probe;
mod progress;
mod resolve;

use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;

use crate::finding::{Report, Severity};
use crate::report::{self, graph::Graph};
use crate::rules::{self, Rule};
use crate::scenario::Simulator;
use args::{AnyTarget, Cli, Command, Common, Format, GraphFormat, Install, Lint};
use locate::Input;
use open::Opener;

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
            output::complain(&error);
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
            | Self::Rootfs { options, .. } => Some(&options.common),
            Self::Graph { any, .. } | Self::Why { any, .. } | Self::Probe { any, .. } => Some(&any.common),
            Self::Explain { .. } => None,
        }
    }
}

/// Returns whether the result is clean.
fn run(command: Command) -> Result<bool> {
    let nothing_more = Install::default();
    match command {
        Command::Image { image, options } => lint(&Input::image(&image)?, &nothing_more, &options),
        Command::Wheel { wheels, install, options } => lint(&Input::wheels(&wheels)?, &install, &options),
        Command::Env { prefix, options } => lint(&Input::environment(prefix.as_deref())?, &nothing_more, &options),
        Command::Rootfs { dir, options } => lint(&Input::rootfs(&dir)?, &nothing_more, &options),
        Command::Graph { any, format } => graph(&any, format).map(|()| true),
        Command::Why { name, any } => why(&name, &any).map(|()| true),
        Command::Probe { any, arguments } => probe::run(&any, &arguments),
        Command::Explain { rule } => explain(rule.as_deref()).map(|()| true),
    }
}

fn lint(input: &Input, install: &Install, options: &Lint) -> Result<bool> {
    options.ignore.iter().try_for_each(|name| Rule::named(name).map(drop))?;
    let mut report = Report::default();
    for target in Opener::new(&options.common)?.open(input, install)? {
        let simulator = Simulator::new(&options.common.entry, None);
        let analysis = simulator.analyse(&target, simulator.runs(&target)?);
        report.merge(rules::report(&analysis, &rules::check(&analysis)));
    }
    report.findings.retain(|finding| !options.ignore.iter().any(|name| name == finding.rule));
    let text = match options.format {
        Format::Text => report::text::render(&report, options.notes || options.fail_on.is_met_by(Severity::Note)),
        Format::Json => report::json::render(&report)?,
    };
    output::write(options.common.output.as_deref(), &text)?;
    Ok(!report.findings.iter().any(|finding| options.fail_on.is_met_by(finding.severity)))
}

fn graph(any: &AnyTarget, format: GraphFormat) -> Result<()> {
    let mut graph = Graph::default();
    for target in Opener::new(&any.common)?.open(&Input::detect(&any.targets)?, &any.install)? {
        graph.add(&target, &Simulator::new(&any.common.entry, None).runs(&target)?);
    }
    let text = match format {
        GraphFormat::Text => graph.text(),
        GraphFormat::Json => report::json::render(&graph)?,
        GraphFormat::Dot => graph.dot(),
    };
    output::write(any.common.output.as_deref(), &text)
}

fn why(name: &str, any: &AnyTarget) -> Result<()> {
    let mut text = String::new();
    for target in Opener::new(&any.common)?.open(&Input::detect(&any.targets)?, &any.install)? {
        text += &report::why::render(&target, &Simulator::new(&any.common.entry, Some(name)).runs(&target)?, name);
    }
    output::write(any.common.output.as_deref(), &text)
}

fn explain(rule: Option<&str>) -> Result<()> {
    let text = match rule {
        Some(name) => Rule::named(name)?.text.to_owned(),
        None => rules::ALL.iter().map(|rule| format!("{:<24}{}\n", rule.name, rule.summary())).collect(),
    };
    output::write(None, &text)
}
