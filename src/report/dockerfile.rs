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
enum PackageInstaller {
    Apt,
    Apk,
    /// dnf or one of its kin.
    Rpm(&'static str),
}

impl PackageInstaller {
    fn of(target: &Target) -> Option<Self> {
        let rpm = ["dnf", "microdnf", "tdnf", "yum"].map(|name| (name, Self::Rpm(name)));
        let mut all = [("apt-get", Self::Apt), ("apk", Self::Apk)]
            .into_iter()
            .chain(rpm);
        all.find(|(name, _)| has_program(target, name))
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
            .filter(|name| !major.is_empty() || !name.contains('{'))?;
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

fn has_program(target: &Target, program: &str) -> bool {
    ["/usr/bin", "/bin", "/sbin", "/usr/local/bin"]
        .iter()
        .any(|folder| target.tree.file(&paths::join(folder, program)).is_some())
        || target.programs().find(program).is_some()
}

/// One RUN: the `commands`, and then the edits below `root`. It is empty where there is nothing to do.
fn run(target: &Target, mut commands: Vec<String>, edits: &[&Edit], root: &str) -> String {
    if target.kind == TargetKind::Wheels && !edits.is_empty() {
        commands.push(SITE.to_owned());
    }
    let steps: Option<IndexSet<String>> = edits
        .iter()
        .map(|edit| one_liner(target, edit, edits))
        .collect();
    let Some(steps) = steps else {
        return run_script(target, commands, edits, root);
    };
    if !root.is_empty() {
        return run_script(target, commands, edits, root);
    }
    commands.extend(steps);
    if commands.is_empty() {
        return String::new();
    }
    format!("RUN {}\n", commands.join(" \\\n && "))
}

/// The plain command that makes `edit`, if one can do so among `all` the edits.
fn one_liner(target: &Target, edit: &Edit, all: &[&Edit]) -> Option<String> {
    match edit {
        // The folder of a listing may not exist.
        Edit::Ldconfig { listing: Some(_) } => return None,
        // The one command spells out the old list, and would undo what another step adds to it.
        Edit::SearchPath {
            file, entry: None, ..
        } if all.iter().any(|other| extends_search_path(other, file)) => return None,
        _ => {}
    }
    edit.command(target)
        .filter(|command| !command.contains('\n') && !command.contains("<<"))
}

fn extends_search_path(edit: &Edit, of_file: &str) -> bool {
    matches!(edit, Edit::SearchPath { file, entry: Some(_), .. } if file == of_file)
}

fn needs_patchelf(edit: &Edit) -> bool {
    matches!(edit, Edit::SearchPath { .. })
}

/// A RUN that brings along the functions of the shell script.
fn run_script(target: &Target, mut lines: Vec<String>, edits: &[&Edit], root: &str) -> String {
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
    lines.push(format!("root={root}"));
    for line in functions(&calls).lines() {
        if !line.is_empty() && !line.starts_with('#') {
            lines.push(line.trim().to_owned());
        }
    }
    lines.push(calls);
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
fn in_stage(target: &Target, edits: &[&Edit], installer: Option<PackageInstaller>) -> String {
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

    let tools = if edits.iter().any(|edit| needs_patchelf(edit)) {
        installer
            .unwrap_or(PackageInstaller::Apt)
            .install(&["patchelf".to_owned()])
    } else {
        Vec::new()
    };
    let files: IndexSet<String> = edits
        .iter()
        .flat_map(|edit| changed(target, edit))
        .collect();
    let copies: String = files
        .iter()
        .map(|path| copy_from_stage(root, path))
        .collect();
    format!(
        "{argument}{start}{}\nFROM {image}\n{copies}",
        run(target, tools, edits, root)
    )
}

/// Copies `path`, which the stage has below `root`.
fn copy_from_stage(root: &str, path: &str) -> String {
    // COPY takes its source as a pattern.
    let mut source = root.to_owned();
    for c in path.chars() {
        if "*?[".contains(c) {
            source.extend(['[', c, ']']);
        } else {
            source.push(c);
        }
    }
    let arguments = [&source, path].map(|text| escape(text).replace('\'', "\\'"));
    format!(
        "COPY --from={STAGE} {}\n",
        serde_json::Value::from(arguments.to_vec())
    )
}

/// Keeps the builder from expanding or unquoting anything in `text`.
fn escape(text: &str) -> String {
    text.replace('\\', "\\\\")
        .replace('"', "\\\"")
        .replace('$', "\\$")
}

/// One ENV for each variable that the edits change.
fn variables(target: &Target, edits: &[&Edit]) -> String {
    let mut lists = IndexMap::<&str, Vec<&str>>::new();
    for edit in edits {
        match edit {
            Edit::LibraryPath { without } => lists
                .entry(LIBRARY_PATH)
                .or_insert_with(|| target.stated_library_path())
                .retain(|folder| folder != without && Some(*folder) != target.appended_folder()),
            Edit::Variable { name, item } => lists
                .entry(name)
                .or_insert_with(|| target.variables.get(name).into_iter().collect())
                .push(item),
            _ => {}
        }
    }
    let mut out = String::new();
    for (name, list) in lists {
        let value = escape(&list.join(":"));
        if !value.contains(is_unprintable) {
            out += &format!("ENV {name}=\"{value}\"\n");
        }
    }
    out
}

/// What the target offers to a build.
struct BuildTools<'a> {
    target: &'a Target,
    has_shell: bool,
    installer: Option<PackageInstaller>,
}

impl<'a> BuildTools<'a> {
    fn of(target: &'a Target) -> Self {
        let has_shell = target.kind != TargetKind::Image || target.tree.file("/bin/sh").is_some();
        let installer = if has_shell && target.kind != TargetKind::Environment {
            PackageInstaller::of(target)
        } else {
            None
        };
        Self {
            target,
            has_shell,
            installer,
        }
    }

    /// COPY cannot take a file away, and ENV cannot ask where wheels are installed.
    fn can_make(&self, edit: &Edit) -> bool {
        match edit {
            Edit::SetAside { .. } => self.has_shell,
            Edit::Variable { item, .. } => self.target.show(item) == *item,
            _ => true,
        }
    }

    /// The packages that hold the missing libraries for which there is no checked fix.
    fn missing_packages(&self, items: &[Item]) -> Vec<String> {
        let Some(installer) = self.installer else {
            return Vec::new();
        };
        let mut packages = IndexSet::new();
        for Item { finding, edits, .. } in items {
            if edits.is_empty() && matches!(finding.rule, "missing-library" | "missing-plugin") {
                packages.extend(
                    finding
                        .names
                        .iter()
                        .filter_map(|name| installer.package(self.target, name)),
                );
            }
        }
        packages.into_iter().collect()
    }

    /// Lines that are appended have no name for the image, so they bring patchelf into the image itself if they can.
    fn needs_stage_for_patchelf(&self) -> bool {
        self.target.kind == TargetKind::Image
            && (self.target.provenance.reference.is_some() || self.installer.is_none())
    }

    /// Installs `packages` and makes `edits` in the image itself, as root.
    fn in_place(&self, packages: &[String], edits: &[&Edit]) -> String {
        let commands = match self.installer {
            Some(installer) if !packages.is_empty() => installer.install(packages),
            _ => Vec::new(),
        };
        let steps = run(self.target, commands, edits, "");
        match &self.target.startup.user {
            Some(user) if !steps.is_empty() && !user.name.contains(is_unprintable) => {
                format!("USER 0\n{steps}USER {}\n", user.name)
            }
            _ => steps,
        }
    }
}

pub fn render(target: &Target, items: &[Item]) -> String {
    let tools = BuildTools::of(target);
    let possible = items
        .iter()
        .flat_map(|item| &item.edits)
        .filter(|edit| tools.can_make(edit));
    let (of_variables, of_files): (Vec<&Edit>, Vec<&Edit>) =
        possible.partition(|edit| edit.is_of_variable());
    let lacks_patchelf =
        of_files.iter().any(|edit| needs_patchelf(edit)) && !has_program(target, "patchelf");
    let stages_patchelf = lacks_patchelf && tools.needs_stage_for_patchelf();
    let (staged, in_place): (Vec<&Edit>, Vec<&Edit>) = of_files
        .into_iter()
        .partition(|edit| !tools.has_shell || (stages_patchelf && needs_patchelf(edit)));

    let usage = if !staged.is_empty() {
        "This is a whole Dockerfile, which builds on the image."
    } else if lacks_patchelf && tools.installer.is_none() {
        "These lines follow the step that installs the files. They need root, and patchelf 0.14 or later."
    } else {
        "These lines follow the step that installs the files."
    };
    let mut out = comment(&format!(
        "Fixes for {}, checked together.",
        target.provenance.label
    ));
    out += &comment(usage);
    out.push('\n');
    out += &body(target, items, |edit| {
        if !tools.can_make(edit) {
            return None;
        }
        Some(comment(&format!("  {}", edit.describe(target))))
    });
    out.push('\n');

    if !staged.is_empty() {
        out += &in_stage(target, &staged, tools.installer);
    }
    let mut packages = tools.missing_packages(items);
    if !packages.is_empty() {
        out += &comment(&format!("Not checked: installs {}.", packages.join(", ")));
    }
    if lacks_patchelf && !stages_patchelf && tools.installer.is_some() {
        packages.push("patchelf".to_owned());
    }
    out += &tools.in_place(&packages, &in_place);
    out += &variables(target, &of_variables);
    out.trim_end().to_owned() + "\n"
}
