//! An image's variables that name a time zone, a locale or certificates which it does not have.

use crate::base::paths;
use crate::diagnose::Diagnosis;
use crate::elf::Libc;
use crate::judge::Facts;
use crate::model::{Target, TargetKind};
use crate::rules::FindingBuilder;

const ZONE_FOLDERS: [&str; 3] = ["/usr/share/zoneinfo", "/share/zoneinfo", "/etc/zoneinfo"];
/// Without a file, the time is that of these zones anyway.
const UNIVERSAL_ZONES: [&str; 5] = ["UTC", "GMT", "UCT", "Universal", "Zulu"];
const LOCALES: &str = "/usr/lib/locale";

/// A variable, and what becomes of a process whose file it does not find.
struct Unanswered<'a> {
    variable: &'a str,
    path: String,
    consequence: &'static str,
    advice: &'static str,
}

pub fn check(diagnosis: &Diagnosis) -> Vec<FindingBuilder> {
    let target = diagnosis.target;
    if target.kind != TargetKind::Image || !diagnosis.is_whole() {
        return Vec::new();
    }
    let command = diagnosis.simulation.command();
    let launches = command.run.launches.iter();
    let mut unknown: Vec<String> = launches
        .flat_map(|launch| launch.added_paths.clone())
        .collect();
    unknown.extend_from_slice(&target.startup.volumes);
    unknown.extend(["/run".to_owned(), "/var/run".to_owned()]);
    let all = time_zone(target)
        .into_iter()
        .chain(locale(target))
        .chain(certificates(target));
    all.filter(|unanswered| !paths::is_within(&unanswered.path, &unknown))
        .map(finding)
        .collect()
}

fn finding(unanswered: Unanswered) -> FindingBuilder {
    let Unanswered { variable, path, .. } = unanswered;
    FindingBuilder::new(
        Facts::VariableNamesNothing,
        variable,
        format!("{variable} names {path}, which is not there"),
    )
    .name(variable)
    .of_command()
    .detail("then", unanswered.consequence.to_owned())
    .advise(unanswered.advice.to_owned())
}

fn time_zone(target: &Target) -> Option<Unanswered<'static>> {
    let zone = target.variables.get("TZ")?.trim_start_matches(':');
    // A rule such as `CET-1CEST` needs no file.
    let is_rule =
        zone.contains(|c: char| c.is_ascii_digit()) && (!zone.contains('/') || zone.contains(','));
    if zone.is_empty() || is_rule || UNIVERSAL_ZONES.contains(&paths::file_name(zone)) {
        return None;
    }
    let folders = target
        .variables
        .get("TZDIR")
        .into_iter()
        .chain(ZONE_FOLDERS);
    let places: Vec<String> = folders.map(|folder| paths::join(folder, zone)).collect();
    if places.iter().any(|path| target.tree.file(path).is_some()) {
        return None;
    }
    Some(Unanswered {
        variable: "TZ",
        path: places.into_iter().next()?,
        consequence: "programs take the time to be UTC, and say nothing",
        advice: "install tzdata",
    })
}

/// musl accepts any name. Which locales an archive holds is not read.
fn locale(target: &Target) -> Option<Unanswered<'static>> {
    let name = target.variables.get("LC_ALL")?;
    let is_built_in = matches!(name.split('.').next(), Some("" | "C" | "POSIX"));
    let has_glibc = target.loaders().usual_system(Some(Libc::Glibc)).is_some();
    let plain = |name: &str| name.to_lowercase().replace('-', "");
    let mut installed = target.tree.names(LOCALES);
    if is_built_in
        || !has_glibc
        || target.variables.get("LOCPATH").is_some()
        || installed.any(|folder| folder == "locale-archive" || plain(folder) == plain(name))
    {
        return None;
    }
    Some(Unanswered {
        variable: "LC_ALL",
        path: paths::join(LOCALES, name),
        consequence: "setlocale fails, and programs fall back to ASCII or stop",
        advice: "generate the locale, or set LC_ALL=C.UTF-8",
    })
}

fn certificates(target: &Target) -> Vec<Unanswered<'_>> {
    let mut found = Vec::new();
    for variable in &target.catalog.programs.file_variables {
        let Some(value) = target
            .variables
            .get(variable)
            .filter(|value| value.starts_with('/'))
        else {
            continue;
        };
        if value
            .split(':')
            .all(|path| target.tree.node(path).is_none())
        {
            found.push(Unanswered {
                variable,
                path: value.to_owned(),
                consequence: "TLS connections that rely on those certificates fail",
                advice: "install ca-certificates or copy the file in; if it is mounted at run time, say so with --mount",
            });
        }
    }
    found
}
