//! The checked fixes, and the packages that are missing, as a Dockerfile or as lines for one.

use indexmap::{IndexMap, IndexSet};

use super::script::{body, calls, comment, functions};
use crate::base::paths;
use crate::base::text::{is_unprintable, shell_quote};
use crate::fix::{Edit, Item};
use crate::model::{LIBRARY_PATH, Target, TargetKind};

const SITE: &str = r#"cd "$(python3 -c 'import sysconfig; print(sysconfig.get_path("platlib"))')""#;
/// Where the changes are made for an image that has no shell or no package manager.
const WORKSHOP: &str = "debian:stable-slim";
const STAGE: &str = "layoutlint-fixes";

#[derive(Clone, Copy, PartialEq, Eq)]
enum Installer {
    Apt,
    Apk,
    /// dnf or one of its kin.
    Rpm(&'static str),
}

impl Installer {
    fn of(target: &Target) -> Option<Self> {
        let rpm = ["dnf", "microdnf", "tdnf", "yum"].map(|name| (name, Self::Rpm(name)));
        let mut all = [("apt-get", Self::Apt), ("apk", Self::Apk)]
            .into_iter()
            .chain(rpm);
        all.find(|(name, _)| has(target, name))
            .map(|(_, installer)| installer)
    }

    /// What to ask for to get a well-known library.
    fn package(self, target: &Target, library: &str) -> Option<String> {
        let major = paths::split_library(library)?.1.trim_start_matches('.');
        let debian = target
            .catalog
            .provider_of(library)?
            .debian
            .as_ref()
            .filter(|own| !major.is_empty() || !own.contains('{'))?;
        Some(match self {
            Self::Apt => debian.replace("{major}", major),
            Self::Apk => format!("so:{library}"),
            Self::Rpm(_) => format!("{library}()(64bit)"),
        })
    }

    fn install(self, packages: &[String]) -> Vec<String> {
        let list = packages
            .iter()
            .map(|name| shell_quote(name))
            .collect::<Vec<_>>()
            .join(" ");
        match self {
            Self::Apt => vec![
                "apt-get update".to_owned(),
                format!(
                    "DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends {list}"
                ),
                "rm -rf /var/lib/apt/lists/*".to_owned(),
            ],
            Self::Apk => vec![format!("apk add --no-cache {list}")],
            Self::Rpm(name) => vec![
                format!("{name} install -y {list}"),
                format!("{name} clean all"),
            ],
        }
    }
}

fn has(target: &Target, program: &str) -> bool {
    ["/usr/bin", "/bin", "/sbin", "/usr/local/bin"]
        .iter()
        .any(|folder| target.tree.file(&paths::join(folder, program)).is_some())
        || target.programs().find(program).is_some()
}

/// One RUN: the `commands`, and then the edits below `root`.
fn run(target: &Target, mut commands: Vec<String>, edits: &[&Edit], root: &str) -> String {
    let is_simple = |edit: &Edit| {
        match edit {
        // The folder of a listing may not exist.
        Edit::Ldconfig { listing: Some(_) } => false,
        // The one command spells out the old list, and would undo what another step adds to it.
        Edit::SearchPath { file, entry: None, .. } => !edits
            .iter()
            .any(|other| matches!(other, Edit::SearchPath { file: same, entry: Some(_), .. } if same == file)),
        _ => root.is_empty(),
    }
    };
    commands
        .extend((target.kind == TargetKind::Wheels && !edits.is_empty()).then(|| SITE.to_owned()));
    let simple = |edit: &&Edit| {
        edit.command(target)
            .filter(|own| is_simple(edit) && !own.contains('\n') && !own.contains("<<"))
    };
    if let Some(steps) = edits
        .iter()
        .map(simple)
        .collect::<Option<IndexSet<_>>>()
        .filter(|_| root.is_empty())
    {
        commands.extend(steps);
        return if commands.is_empty() {
            String::new()
        } else {
            format!("RUN {}\n", commands.join(" \\\n && "))
        };
    }
    let calls: String = edits
        .iter()
        .filter_map(|edit| calls(target, edit))
        .collect();
    let root = if target.kind == TargetKind::Wheels {
        "$PWD".to_owned()
    } else {
        shell_quote(&format!(
            "{root}{}",
            target.scope.root.trim_end_matches('/')
        ))
    };
    let functions = functions(&calls);
    let needed = functions
        .lines()
        .filter(|line| !line.is_empty() && !line.starts_with('#'))
        .map(|line| line.trim().to_owned());
    let lines: Vec<String> = commands
        .into_iter()
        .chain([format!("root={root}")])
        .chain(needed)
        .chain([calls])
        .collect();
    format!(
        "RUN [\"/bin/sh\", \"-euc\", {}]\n",
        serde_json::Value::from(lines.join("\n"))
    )
}

/// What COPY must take from the stage to bring the edit along. It follows a link, and leaves a folder's own mode.
fn changed(target: &Target, edit: &Edit) -> Vec<String> {
    match edit {
        Edit::Permit { path } if target.tree.is_folder(path) => {
            vec![paths::parent(path).to_owned()]
        }
        Edit::Symlink { link, .. } => vec![paths::parent(link).to_owned()],
        Edit::SearchPath { file, .. } | Edit::Prepend { file, .. } => vec![file.clone()],
        Edit::Copy { to: file, .. }
        | Edit::Permit { path: file }
        | Edit::Require { metadata: file, .. } => {
            vec![file.clone()]
        }
        Edit::Ldconfig { listing } => listing
            .iter()
            .map(|(conf, _)| conf.clone())
            .chain(["/etc/ld.so.cache".to_owned()])
            .collect(),
        Edit::SetAside { .. } | Edit::LibraryPath { .. } | Edit::Variable { .. } => Vec::new(),
    }
}

/// Makes the edits in a build stage, and starts the final stage with their files.
fn in_stage(target: &Target, edits: &[&Edit], installer: Option<Installer>) -> String {
    let (argument, image) = match target.provenance.reference.as_deref() {
        Some(name) => (String::new(), name),
        None => (
            comment("Build it with --build-arg IMAGE=NAME.") + "ARG IMAGE\n",
            "${IMAGE}",
        ),
    };
    let (start, root) = match installer {
        Some(_) => (format!("FROM {image} AS {STAGE}\nUSER 0\n"), ""),
        None => (
            format!(
                "FROM {image} AS layoutlint-image\nFROM {WORKSHOP} AS {STAGE}\nCOPY --from=layoutlint-image / /image/\n"
            ),
            "/image",
        ),
    };
    let needs_patchelf = edits
        .iter()
        .any(|edit| matches!(edit, Edit::SearchPath { .. }));
    let tools = if needs_patchelf {
        installer
            .unwrap_or(Installer::Apt)
            .install(&["patchelf".to_owned()])
    } else {
        Vec::new()
    };
    let files: IndexSet<String> = edits
        .iter()
        .flat_map(|edit| changed(target, edit))
        .collect();
    let copy = |path: &String| {
        let literal: String = path
            .chars()
            .map(|c| {
                if "*?[".contains(c) {
                    format!("[{c}]")
                } else {
                    c.to_string()
                }
            })
            .collect();
        let pair = [format!("{root}{literal}"), path.clone()].map(|own| {
            own.replace('\\', "\\\\")
                .replace('$', "\\$")
                .replace('\'', "\\'")
                .replace('"', "\\\"")
        });
        format!(
            "COPY --from={STAGE} {}\n",
            serde_json::Value::from(pair.to_vec())
        )
    };
    format!(
        "{argument}{start}{}\nFROM {image}\n{}",
        run(target, tools, edits, root),
        files.iter().map(copy).collect::<String>()
    )
}

fn variables(target: &Target, edits: &[&Edit]) -> String {
    let mut lists = IndexMap::<&str, Vec<&str>>::new();
    for edit in edits {
        match edit {
            Edit::LibraryPath { without } => lists
                .entry(LIBRARY_PATH)
                .or_insert_with(|| target.stated_library_path())
                .retain(|own| own != without),
            Edit::Variable { name, item } => lists
                .entry(name)
                .or_insert_with(|| target.variables.get(name).into_iter().collect())
                .push(item),
            _ => {}
        }
    }
    let line = |(name, list): (&str, Vec<&str>)| {
        let escaped = list
            .join(":")
            .replace('\\', "\\\\")
            .replace('"', "\\\"")
            .replace('$', "\\$");
        (!escaped.contains(is_unprintable)).then(|| format!("ENV {name}=\"{escaped}\"\n"))
    };
    lists.into_iter().filter_map(line).collect()
}

pub fn render(target: &Target, items: &[Item]) -> String {
    let is_image = target.kind == TargetKind::Image;
    let has_shell = !is_image || target.tree.file("/bin/sh").is_some();
    let installer =
        Installer::of(target).filter(|_| has_shell && target.kind != TargetKind::Environment);
    let absent = items.iter().filter(|item| {
        item.edits.is_empty() && matches!(item.finding.rule, "missing-library" | "missing-plugin")
    });
    let packages: IndexSet<String> = absent
        .flat_map(|item| &item.finding.names)
        .filter_map(|name| installer?.package(target, name))
        .collect();
    let mut packages: Vec<String> = packages.into_iter().collect();

    // COPY cannot take a file away, and ENV cannot ask where wheels are installed.
    let is_possible = |edit: &Edit| match edit {
        Edit::SetAside { .. } => has_shell,
        Edit::Variable { item, .. } => target.show(item) == *item,
        _ => true,
    };
    let (settings, edits): (Vec<&Edit>, Vec<&Edit>) = items
        .iter()
        .flat_map(|item| &item.edits)
        .filter(|edit| is_possible(edit))
        .partition(|edit| edit.is_of_variable());
    let lacks_patchelf = edits
        .iter()
        .any(|edit| matches!(edit, Edit::SearchPath { .. }))
        && !has(target, "patchelf");
    // Lines that are appended have no name for the image, so they bring patchelf into the image itself if they can.
    let needs_stage = is_image
        && (!has_shell
            || (lacks_patchelf && (target.provenance.reference.is_some() || installer.is_none())));
    let (staged, edits): (Vec<&Edit>, Vec<&Edit>) = edits
        .into_iter()
        .partition(|edit| needs_stage && (!has_shell || matches!(edit, Edit::SearchPath { .. })));
    let installs = (!packages.is_empty())
        .then(|| comment(&format!("Not checked: installs {}.", packages.join(", "))));
    packages.extend(
        (lacks_patchelf && !needs_stage && installer.is_some()).then(|| "patchelf".to_owned()),
    );

    let commands = installer
        .filter(|_| !packages.is_empty())
        .map(|own| own.install(&packages))
        .unwrap_or_default();
    let steps = match (
        run(target, commands, &edits, ""),
        target
            .startup
            .user
            .as_ref()
            .filter(|user| !user.name.contains(is_unprintable)),
    ) {
        (steps, Some(user)) if !steps.is_empty() => format!("USER 0\n{steps}USER {}\n", user.name),
        (steps, _) => steps,
    };
    let usage = match (staged.is_empty(), lacks_patchelf && installer.is_none()) {
        (false, _) => "This is a whole Dockerfile, which builds on the image.",
        (true, true) => {
            "These lines follow the step that installs the files. They need root, and patchelf 0.14 or later."
        }
        (true, false) => "These lines follow the step that installs the files.",
    };
    let listing = body(target, items, |edit| {
        is_possible(edit).then(|| comment(&format!("  {}", edit.describe(target))))
    });
    let stage = (!staged.is_empty()).then(|| in_stage(target, &staged, installer));
    let lines: String = [
        stage,
        installs,
        Some(steps),
        Some(variables(target, &settings)),
    ]
    .into_iter()
    .flatten()
    .collect();
    let heading = comment(&format!(
        "Fixes for {}, checked together.",
        target.provenance.label
    ));
    format!("{heading}{}\n{listing}\n{lines}", comment(usage))
        .trim_end()
        .to_owned()
        + "\n"
}
