//! The `dlopen` calls of a file, from four sources, the most trusted first: its `.note.dlopen`, the catalog, lists
//! of plugins, and the library names that its data mentions.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::dotnet;
use super::plugin_lists;
use super::release::{self, TemplateValues};
use super::trace::{Evidence, Role};
use crate::base::footprint::{self, ChangedFacts, Fact, Memo};
use crate::base::paths;
use crate::base::text::Name;
use crate::catalog::{Caller, Opens, PluginNeed};
use crate::elf::{Elf, Mention, NotePriority};
use crate::loader::Object;
use crate::model::{Manager, Target, TargetKind};

/// One library that a file may open.
pub struct Edge {
    /// Tried in this order.
    pub names: Vec<String>,
    pub role: Role,
    pub evidence: Evidence,
    /// The C library makes the call, not the file itself.
    pub by_libc: bool,
}

impl Edge {
    fn new(names: Vec<String>, role: Role, evidence: Evidence) -> Self {
        Self {
            names,
            role,
            evidence,
            by_libc: false,
        }
    }

    fn shares_a_name_with(&self, other: &Self) -> bool {
        self.names.iter().any(|name| other.names.contains(name))
    }
}

/// The edges worked out so far, by real path.
#[derive(Default)]
pub struct Edges(Memo<Name, Arc<[Edge]>>);

impl Edges {
    pub fn of(&self, target: &Target, object: &Object) -> Arc<[Edge]> {
        self.0.get_or(&object.path, || {
            if let Some(file) = object.file() {
                footprint::note(file.content_fact());
            }
            footprint::note(Fact::Name(paths::file_name(&object.path)));
            find_edges(target, object).into()
        })
    }

    pub fn after(&self, changes: &ChangedFacts) -> Self {
        Self(self.0.after(changes))
    }
}

fn find_edges(target: &Target, object: &Object) -> Vec<Edge> {
    let mut edges = from_note(&object.elf);
    let callers = catalog_entries(target, object);
    for caller in &callers {
        for opens in &caller.opens {
            for edge in from_catalog(target, object, caller, opens) {
                if !edges.iter().any(|known| known.shares_a_name_with(&edge)) {
                    edges.push(edge);
                }
            }
        }
    }
    for listed in plugin_lists::of(target, object) {
        edges.push(Edge {
            names: listed.names,
            role: listed.role,
            evidence: Evidence::Configuration,
            by_libc: listed.by_libc,
        });
    }
    for (stem, mentions) in unexplained_mentions(object, &edges) {
        if !dotnet::completes(target, &object.elf, stem) {
            edges.extend(from_mentions(target, object, &callers, stem, &mentions));
        }
    }
    edges
}

fn from_note(elf: &Elf) -> Vec<Edge> {
    let mut edges = Vec::new();
    for entry in &elf.declared {
        let role = match entry.priority {
            NotePriority::Required => Role::Required,
            NotePriority::Recommended => Role::Recommended,
            NotePriority::Suggested => Role::Optional,
        };
        edges.push(Edge::new(entry.soname.clone(), role, Evidence::Note));
    }
    edges
}

/// What the catalog knows of the file, by its SONAME or its file name.
fn catalog_entries<'t>(target: &'t Target, object: &Object) -> Vec<&'t Caller> {
    let names = [object.name(), paths::file_name(&object.path)].map(paths::without_hash);
    let callers = target.catalog.callers.iter();
    callers
        .filter(|caller| has_mark(&object.elf, caller.string.as_deref()))
        .filter(|caller| names.iter().any(|name| caller.library.matches(name)))
        .collect()
}

/// Whether the file holds the string that a catalog entry asks for, if it asks for one.
fn has_mark(elf: &Elf, wanted: Option<&str>) -> bool {
    wanted.is_none_or(|wanted| elf.marks.iter().any(|mark| mark.contains(wanted)))
}

fn from_catalog(target: &Target, object: &Object, caller: &Caller, opens: &Opens) -> Vec<Edge> {
    let elf = &object.elf;
    if !has_mark(elf, opens.export.as_deref()) || !has_mark(elf, opens.string.as_deref()) {
        return Vec::new();
    }
    // An entry with a glob gives an edge for each name that matches it, and any other entry gives one edge.
    let mentioned: Vec<&str> = match &opens.mention {
        Some(glob) => {
            let names = elf.mentions.iter().map(|mention| mention.name.as_str());
            names.filter(|name| glob.matches(name)).collect()
        }
        None => vec![""],
    };
    let role = match opens.need {
        PluginNeed::Required => Role::Required,
        PluginNeed::IfInstalled => Role::IfInstalled,
        PluginNeed::Optional => Role::Optional,
    };
    let choices = release::template_values(target, object, caller.build_info.as_deref());
    let evidence = if depends_on_unknown_cuda(&opens.names, &choices) {
        Evidence::CatalogGuess
    } else {
        Evidence::Catalog
    };
    mentioned
        .into_iter()
        .map(|mention| expand_templates(object, &opens.names, mention, &choices))
        .filter(|names| !names.is_empty())
        .map(|names| Edge::new(names, role, evidence))
        .collect()
}

/// Where the caller's CUDA release is not known, an installed library that fits a template may be for another.
fn depends_on_unknown_cuda(templates: &[String], choices: &[TemplateValues]) -> bool {
    let [first, second, ..] = choices else {
        return false;
    };
    first
        .iter()
        .filter(|(key, value)| second.get(*key) != Some(value))
        .map(|(key, _)| format!("{{{key}}}"))
        .any(|placeholder| {
            templates
                .iter()
                .any(|template| template.contains(&placeholder))
        })
}

/// The names that the templates give with each choice of values. One that keeps a placeholder is left out.
fn expand_templates(
    object: &Object,
    templates: &[String],
    mention: &str,
    choices: &[TemplateValues],
) -> Vec<String> {
    let templates = if templates.is_empty() {
        &["{name}".to_owned()][..]
    } else {
        templates
    };
    let suffix = paths::split_library(mention).map_or("", |(_, suffix)| suffix);
    let mut names = Vec::new();
    for template in templates {
        let template = template
            .replace("{name}", mention)
            .replace("{suffix}", suffix);
        for values in choices {
            let mut name = template.clone();
            for (key, value) in values {
                name = name.replace(&format!("{{{key}}}"), value);
            }
            if let Some(rest) = name.strip_prefix("$ORIGIN/") {
                name = paths::normalize(&paths::join(paths::parent(&object.path), rest));
            }
            if !name.contains('{') && !names.contains(&name) {
                names.push(name);
            }
        }
    }
    names
}

/// By stem, the mentioned libraries that the file is not yet known to load. Names with one stem are alternatives.
fn unexplained_mentions<'o>(
    object: &'o Object,
    edges: &[Edge],
) -> BTreeMap<&'o str, Vec<&'o Mention>> {
    let object_name = paths::without_hash(object.name());
    let mut by_stem = BTreeMap::<&str, Vec<&Mention>>::new();
    for mention in &object.elf.mentions {
        let stem = paths::stem(&mention.name);
        let opened = edges
            .iter()
            .flat_map(|edge| &edge.names)
            .map(String::as_str);
        let linked = object.elf.needed.iter().map(|name| &**name);
        let is_known = opened.chain(linked).any(|name| paths::stem(name) == stem);
        if !is_known && stem != paths::stem(&object_name) && !stem.contains('%') {
            by_stem.entry(stem).or_default().push(mention);
        }
    }
    by_stem
}

/// The edge for the mentions of one stem, where the code opens one or such a library could be there to open.
fn from_mentions(
    target: &Target,
    object: &Object,
    callers: &[&Caller],
    stem: &str,
    mentions: &[&Mention],
) -> Option<Edge> {
    let mut names = candidate_names(target, stem, mentions);
    if names.is_empty() {
        return None;
    }
    let is_driver = names
        .iter()
        .any(|name| target.catalog.driver_of(name).is_some());
    // Of an environment's machine only the prefix has been listed, so the library may be elsewhere on it.
    let may_exist = is_driver
        || installed_names(target, stem).next().is_some()
        || target.kind == TargetKind::Environment;
    let is_called = mentions.iter().any(|mention| mention.called);
    if !may_exist && !is_called {
        return None;
    }
    let evidence = if is_called {
        Evidence::CallSite
    } else {
        Evidence::Strings
    };
    let is_known_optional = callers.iter().any(|caller| {
        let as_written = mentions.iter().map(|mention| &mention.name);
        as_written
            .chain(&names)
            .any(|name| caller.optional.matches(name))
    });
    let is_stray_path = !is_called && names.iter().all(|name| name.contains('/'));
    let role = if is_known_optional || is_driver || is_stray_path {
        Role::Optional
    } else if is_opened_for_gpu(target, object, mentions) {
        Role::ForGpu
    } else {
        Role::Unstated
    };
    // A file that asks `dladdr` where it lies may look for its plugins there.
    let nearby = copies_below(target, paths::parent(&object.path), &names);
    if !nearby.is_empty()
        && !is_driver
        && object
            .elf
            .symbols
            .imports()
            .any(|import| import.name == "dladdr")
    {
        names.extend(nearby);
    }
    Some(Edge::new(names, role, evidence))
}

/// A distribution builds its libraries for every stack, and means none of them to be needed.
fn is_opened_for_gpu(target: &Target, object: &Object, mentions: &[&Mention]) -> bool {
    let owner = target.owner(&object.path);
    if owner.is_some_and(|package| package.manager == Manager::System) {
        return false;
    }
    let called = mentions.iter().filter(|mention| mention.called);
    called
        .filter_map(|mention| target.catalog.provider_of(paths::file_name(&mention.name)))
        .any(|provider| provider.gpu)
}

/// The names that the mentions stand for: bare names before paths, and those with a version first.
fn candidate_names(target: &Target, stem: &str, mentions: &[&Mention]) -> Vec<String> {
    let mut names = Vec::new();
    for mention in mentions
        .iter()
        .filter(|mention| is_whole_name(target, mention))
    {
        let Some(start) = fixed_start(&mention.name) else {
            names.push(mention.name.clone());
            continue;
        };
        let fitting = installed_names(target, stem).filter(|name| name.starts_with(start));
        names.extend(fitting.min_by_key(|name| name.len()).map(str::to_owned));
    }
    names.sort_by_key(|name| (name.contains('/'), name.ends_with(".so")));
    names.dedup();
    names
}

/// The known part of a name that is completed at run time, as `libz.so.%d` and `libz.so.` are.
fn fixed_start(name: &str) -> Option<&str> {
    match name.split_once('%') {
        Some((start, _)) => Some(start),
        None if name.ends_with('.') => Some(name),
        None => None,
    }
}

/// False for a path whose folder is filled in later, or is not there: that is the tail of one that cannot be known.
fn is_whole_name(target: &Target, mention: &Mention) -> bool {
    let folder = paths::parent(&mention.name);
    let exists =
        folder.contains('$') || (folder != "/" && target.tree.is_folder(&target.absolute(folder)));
    folder.is_empty() || (!folder.contains('%') && (exists || mention.called))
}

fn installed_names<'t>(target: &'t Target, stem: &str) -> impl Iterator<Item = &'t str> + use<'t> {
    target
        .binaries
        .starting(&format!("{stem}.so"))
        .map(|(name, _)| name)
}

/// For each name, the first file of that name below `folder`.
fn copies_below(target: &Target, folder: &str, names: &[String]) -> Vec<String> {
    let mut found = Vec::new();
    for name in names {
        let mut copies = target.binaries.named(name).iter();
        found.extend(
            copies
                .find(|path| paths::below(path, folder).is_some())
                .cloned(),
        );
    }
    found
}
