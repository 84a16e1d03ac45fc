//! Puts gaps and assumptions into words.

use std::collections::BTreeSet;

use crate::base::{paths, text};
use crate::finding::{ListedGap, Report};
use crate::gap::{Assumption, AssumptionKind, Gap, GapKind, Subject};

/// Lines on the gaps that count, after which the rest are only numbered.
const MOST_LINES: usize = 12;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Extent {
    /// What a user has to know.
    Brief,
    Full,
}

pub fn assumed(report: &Report, extent: Extent) -> Vec<String> {
    let all = report.assumptions.iter().map(|listed| &listed.assumption);
    all.filter(|assumption| extent == Extent::Full || !assumption.kind.is_about_code())
        .map(assumption_words)
        .collect()
}

pub fn unchecked(report: &Report, extent: Extent) -> Vec<String> {
    let mut lines = counted(report);
    let elsewhere: Vec<&ListedGap> = report.gaps.iter().filter(|listed| !listed.counts).collect();
    if extent == Extent::Full {
        lines.extend(gap_lines(elsewhere.iter().map(|listed| &listed.gap)));
        return lines;
    }
    if lines.len() > MOST_LINES {
        let rest = lines.split_off(MOST_LINES);
        lines.push(format!("{} more (see --notes)", rest.len()));
    }
    if !elsewhere.is_empty() {
        lines.push(summary(&elsewhere));
    }
    lines
}

/// The gaps that `--strict` counts.
pub fn counted(report: &Report) -> Vec<String> {
    gap_lines(report.counted_gaps().map(|listed| &listed.gap))
}

fn summary(gaps: &[&ListedGap]) -> String {
    let homes: BTreeSet<&str> = gaps.iter().map(|listed| listed.home()).collect();
    let homes = text::list(&Vec::from_iter(homes), 3);
    format!(
        "{} in {homes}, which --strict does not count (see --notes)",
        text::count(gaps.len(), "place")
    )
}

/// One line for each gap, but one for all the files that share theirs.
pub fn gap_lines<'a>(gaps: impl IntoIterator<Item = &'a Gap>) -> Vec<String> {
    let gaps: Vec<&Gap> = gaps.into_iter().collect();
    let runs = gaps.chunk_by(|a, b| a.kind == b.kind && is_of_whole_file(&a.kind));
    let mut lines: Vec<String> = runs.filter_map(run_words).collect();
    lines.dedup();
    lines
}

fn is_of_whole_file(kind: &GapKind) -> bool {
    use GapKind::{DeviceCodeUnread, Namespaces, NarrowFile, NoCLibrary, Unreadable};
    matches!(
        kind,
        Unreadable | DeviceCodeUnread { .. } | NoCLibrary | NarrowFile | Namespaces
    )
}

fn run_words(gaps: &[&Gap]) -> Option<String> {
    let files: Vec<&str> = gaps
        .iter()
        .filter_map(|gap| gap.subject.path.as_deref())
        .collect();
    Some(words(gaps.first()?, &files))
}

pub fn gap_words(gap: &Gap) -> String {
    words(gap, gap.subject.path.as_deref().as_slice())
}

/// `files` are all those that have this gap.
fn words(gap: &Gap, files: &[&str]) -> String {
    let place = place(&gap.subject);
    let names = text::list(&gap.subject.names, 6);
    let file_names: Vec<&str> = files.iter().map(|path| paths::file_name(path)).collect();
    match &gap.kind {
        GapKind::Unreadable => {
            format!(
                "{} could not be read: {}",
                text::count(files.len(), "path"),
                text::list(files, 3)
            )
        }
        GapKind::FromSource { required_by: None } => {
            format!("{names} is installed from source, which is not built")
        }
        GapKind::FromSource {
            required_by: Some(package),
        } => {
            format!("{package} requires {names} from source, which is not built")
        }
        GapKind::NoWheel { platform } => {
            format!("{names} has no wheel for {platform}, and is not built")
        }
        GapKind::OptionNotFollowed => format!("{names} is not followed"),
        GapKind::OldestUntried => {
            format!("the oldest allowed versions of {names}, which could not be installed")
        }
        GapKind::OtherBuilds => format!(
            "for another Python or machine: {}",
            text::list(&gap.subject.names, 3)
        ),
        GapKind::Awaited {
            requirement,
            extra: Some(extra),
        } => {
            format!(
                "{names} should come with {requirement}, which only an extra requires: use --extra {extra}"
            )
        }
        GapKind::Awaited {
            requirement,
            extra: None,
        } => format!(
            "{names} should come with {requirement}, which is required but was not given: use --resolve or --with"
        ),
        GapKind::AwaitedLimits => {
            format!(
                "requirements that were not given may set further limits ({names}): use --resolve or --with"
            )
        }

        GapKind::ScriptTooLong => format!("{place}: it takes too many steps to follow"),
        GapKind::ScriptUnparsable => format!("{place}: what follows cannot be parsed"),
        GapKind::ScriptUnread => format!("{place}: the script {names} was not read"),
        GapKind::ScriptNotModelled => format!("{place}: it uses {names}, which is not followed"),
        GapKind::ScriptNeedsInput => {
            format!(
                "{place}: it ends here in failure, unless a variable, an argument or a mount is given at run time"
            )
        }
        GapKind::ScriptChanged => format!("{place}: what {names} holds at run time is not known"),
        GapKind::UnknownProgram => format!("{place}: the program {names} is not known"),
        GapKind::UnknownEnvironment => {
            format!("{place}: the environment that it activates is not known")
        }
        GapKind::UnknownConfiguration => {
            format!("{place}: which modules it loads by {names} is not known")
        }
        GapKind::UnknownEval => format!("{place}: what it evaluates is not known"),
        GapKind::UnknownExport => format!("{place}: what it exports is not known"),
        GapKind::UnknownSource => format!("{place}: what it reads from {names} is not known"),
        GapKind::UnknownLibraryPath if files.is_empty() => {
            "a start-up script may add folders to LD_LIBRARY_PATH that cannot be worked out"
                .to_owned()
        }
        GapKind::UnknownLibraryPath => {
            format!(
                "the package of {place} sets LD_LIBRARY_PATH for it to what cannot be worked out"
            )
        }

        GapKind::NoDeviceCode => {
            "no file that is loaded holds device code, so no GPU was checked".to_owned()
        }
        GapKind::DeviceCodeUnread { why } => {
            format!(
                "the device code of {} is not known: {why}",
                text::list(&file_names, 4)
            )
        }
        GapKind::NoCLibrary => {
            format!(
                "{} cannot be judged, since the target has no C library",
                text::count(files.len(), "library")
            )
        }
        GapKind::NarrowFile => format!(
            "the loads of {} are not simulated",
            text::count(files.len(), "32-bit file")
        ),
        GapKind::Namespaces => format!(
            "the dlmopen calls of {} are treated as dlopen",
            text::list(&file_names, 3)
        ),

        GapKind::CodeUnreadable { why } => format!("{place} is not followed: {why}"),
        GapKind::UnknownLibrary if names.is_empty() => {
            format!("{place} loads a library whose name cannot be worked out")
        }
        GapKind::UnknownLibrary => {
            format!("{place} loads {names} from a folder that cannot be worked out")
        }
        GapKind::UnknownModule => {
            format!("{place} imports a module whose name cannot be worked out")
        }
        GapKind::UnknownApplication => {
            format!("which application {names} runs cannot be worked out")
        }
        GapKind::UnfoundModule => format!(
            "{place} imports {names}, which only an import hook, an archive or a volume could supply"
        ),
        GapKind::FilelessModule => {
            format!("{place} imports {names}, which has no file; compiled code may supply it")
        }
        GapKind::UnfollowedCallback => {
            format!("{place} hands a function to code that is not followed, which may run it")
        }
        GapKind::TooMuchCode => format!("{place} runs too much code to be followed to its end"),
        GapKind::ImportRefused { exception } => {
            format!("an import ends in {exception} ({place}), unless a variable is set at run time")
        }
    }
}

pub fn assumption_words(assumption: &Assumption) -> String {
    let subject = &assumption.subject;
    let place = place(subject);
    let names = text::list(&subject.names, 6);
    match &assumption.kind {
        AssumptionKind::TagPromise => {
            format!("the system has just what {names} promises (--base IMAGE puts a real one beneath)")
        }
        AssumptionKind::BaseImage => format!("the system beneath is {names}"),
        AssumptionKind::Resolved { wheels, platform, is_lock } => {
            let done = if *is_lock { "fetched the lock's" } else { "resolved the requirements to" };
            format!("{names} {done} {}, for {platform}", text::count(*wheels, "wheel"))
        }
        AssumptionKind::OtherSystems => {
            let wheels = text::list(&subject.names, 3);
            format!("the wheels for other systems work, since only CPython on Linux is simulated: {wheels}")
        }
        AssumptionKind::Inherited { value, is_saved } => {
            format!("{names}={value}, from {}", if *is_saved { "conda's saved variables" } else { "this shell" })
        }
        AssumptionKind::NoLibraryPath => "LD_LIBRARY_PATH is unset, as in this shell".to_owned(),
        AssumptionKind::Activated => {
            format!("it is activated, which adds {} to LD_LIBRARY_PATH", subject.names.join(":"))
        }
        AssumptionKind::Hwcaps => {
            "the CPU is new enough for a library that lies only in a glibc-hwcaps folder".to_owned()
        }
        AssumptionKind::FromDriver => format!("the host's GPU driver provides {names}"),
        AssumptionKind::Provided => format!("the host, as configured, provides {names}"),
        AssumptionKind::OrdinaryPython => {
            format!("an ordinary Python {names} imports the packages, though the target has none for them")
        }
        AssumptionKind::DefaultFolders => format!("{place} searches {} by default", subject.names.join(":")),
        AssumptionKind::NoLdconfig => {
            "nothing runs ldconfig at start; NVIDIA's container hooks do, but not every platform uses them".to_owned()
        }
        AssumptionKind::UndecidedLoad => {
            format!("{place} loads {names}, though the condition around it cannot be decided")
        }
        AssumptionKind::CodeNotFollowed => {
            format!("the {names} code that the command runs works: it is not followed, and only its native parts are judged")
        }
        AssumptionKind::NoHiddenLoad => {
            format!("{names} loads nothing in the statements that could be followed only in part")
        }
    }
}

/// Only the image's own command line has no file.
fn place(subject: &Subject) -> String {
    match (&subject.path, subject.line) {
        (Some(path), Some(line)) => format!("{path}:{line}"),
        (Some(path), None) => path.clone(),
        (None, _) => "the command".to_owned(),
    }
}
