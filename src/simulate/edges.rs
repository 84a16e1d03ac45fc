//! The `dlopen` calls of a file, from its note, the catalog and discovery.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::trace::{Evidence, Role};
use super::{plugin_lists, release};
use crate::base::footprint::{self, ChangedFacts, Memo};
use crate::base::paths;
use crate::base::text::Name;
use crate::catalog::{Caller, Opens, PluginNeed};
use crate::elf::{Mention, Priority};
use crate::loader::Object;
use crate::model::{Target, TargetKind};

pub struct Edge {
    /// Tried in this order.
    pub names: Vec<String>,
    pub role: Role,
    pub evidence: Evidence,
    /// The C library makes the call, not the file itself.
    pub by_libc: bool,
}

/// The edges worked out so far, by real path.
#[derive(Default)]
pub struct Edges(Memo<Name, Arc<[Edge]>>);

impl Edges {
    pub fn of(&self, target: &Target, object: &Object) -> Arc<[Edge]> {
        self.0.get_or(&object.path, || {
            object
                .file()
                .iter()
                .for_each(|file| footprint::note(file.content_fact()));
            footprint::note(footprint::Fact::Name(paths::file_name(&object.path)));
            edges(target, object).into()
        })
    }

    pub fn after(&self, changes: &ChangedFacts) -> Self {
        Self(self.0.after(changes))
    }
}

fn edges(target: &Target, object: &Object) -> Vec<Edge> {
    let elf = &object.elf;
    let declared = elf.declared.iter().map(|entry| {
        let role = match entry.priority {
            Priority::Required => Role::Required,
            Priority::Recommended => Role::Recommended,
            Priority::Suggested => Role::Optional,
        };
        Edge {
            names: entry.soname.clone(),
            role,
            evidence: Evidence::Note,
            by_libc: false,
        }
    });
    let mut edges: Vec<Edge> = declared.collect();

    let own_names = [object.name(), paths::file_name(&object.path)].map(paths::without_hash);
    let applies = |caller: &&Caller| {
        let marked = caller
            .string
            .as_ref()
            .is_none_or(|string| elf.marks.iter().any(|mark| mark.contains(string)));
        marked && own_names.iter().any(|name| caller.library.matches(name))
    };
    let callers: Vec<&Caller> = target.catalog.callers.iter().filter(applies).collect();
    for caller in &callers {
        for edge in caller
            .opens
            .iter()
            .flat_map(|opens| from_catalog(target, object, caller, opens))
        {
            if !edges
                .iter()
                .any(|known| known.names.iter().any(|name| edge.names.contains(name)))
            {
                edges.push(edge);
            }
        }
    }

    edges.extend(
        plugin_lists::of(target, object)
            .into_iter()
            .map(|own| Edge {
                names: own.names,
                role: own.role,
                evidence: Evidence::Configuration,
                by_libc: own.by_libc,
            }),
    );

    // Names with one stem are taken for alternatives, the most exact first.
    let mut stems = BTreeMap::<&str, Vec<&Mention>>::new();
    for mention in &elf.mentions {
        let stem = paths::stem(&mention.name);
        let mut known = edges
            .iter()
            .flat_map(|edge| &edge.names)
            .map(String::as_str)
            .chain(elf.needed.iter().map(|n| &**n));
        if !known.any(|name| paths::stem(name) == stem)
            && stem != paths::stem(&own_names[0])
            && !stem.contains('%')
        {
            stems.entry(stem).or_default().push(mention);
        }
    }
    edges.extend(
        stems
            .into_iter()
            .filter_map(|(stem, mentions)| discovered(target, object, &callers, stem, &mentions)),
    );
    edges
}

fn discovered(
    target: &Target,
    object: &Object,
    callers: &[&Caller],
    stem: &str,
    mentions: &[&Mention],
) -> Option<Edge> {
    let installed = || {
        target
            .binaries
            .starting(&format!("{stem}.so"))
            .map(|(name, _)| name)
    };
    let mut names: Vec<String> = Vec::new();
    // A path whose folder is filled in later, or is not there, is the tail of one that cannot be known.
    let is_whole = |mention: &&&Mention| {
        let folder = paths::parent(&mention.name);
        let exists = folder.contains('$')
            || (folder != "/" && target.tree.is_folder(&target.absolute(folder)));
        folder.is_empty() || (!folder.contains('%') && (exists || mention.called))
    };
    for Mention { name, .. } in mentions.iter().filter(is_whole) {
        match name
            .split_once('%')
            .map(|(start, _)| start)
            .or(name.ends_with('.').then_some(name))
        {
            // A template, or a start that awaits its number, stands for whichever installed names fit it.
            Some(start) => names.extend(
                installed()
                    .filter(|name| name.starts_with(start))
                    .min_by_key(|n| n.len())
                    .map(Into::into),
            ),
            None => names.push(name.clone()),
        }
    }
    names.sort_by_key(|name| (name.contains('/'), name.ends_with(".so")));
    names.dedup();
    let is_driver = names
        .iter()
        .any(|name| target.catalog.driver_of(name).is_some());
    // Of an environment's machine only the prefix has been listed.
    if names.is_empty()
        || !(is_driver || installed().next().is_some() || target.kind == TargetKind::Environment)
    {
        return None;
    }
    let optional = callers
        .iter()
        .any(|caller| names.iter().any(|name| caller.optional.matches(name)));
    let evidence = if mentions.iter().any(|mention| mention.called) {
        Evidence::CallSite
    } else {
        Evidence::Strings
    };
    let by_path_only = names.iter().all(|name| name.contains('/'));
    let role = if optional || is_driver || (by_path_only && evidence == Evidence::Strings) {
        Role::Optional
    } else {
        Role::Unstated
    };
    // A file that asks where it lies may look for its plugins there.
    let is_below = |path: &&String| paths::below(path, paths::parent(&object.path)).is_some();
    let own: Vec<String> = names
        .iter()
        .filter_map(|name| target.binaries.named(name).iter().find(is_below).cloned())
        .collect();
    if !own.is_empty()
        && !is_driver
        && object
            .elf
            .symbols
            .imports()
            .any(|import| import.name == "dladdr")
    {
        names.extend(own);
    }
    Some(Edge {
        names,
        role,
        evidence,
        by_libc: false,
    })
}

fn from_catalog(target: &Target, object: &Object, caller: &Caller, opens: &Opens) -> Vec<Edge> {
    let elf = &object.elf;
    let has = |mark: &Option<String>| {
        mark.as_ref()
            .is_none_or(|mark| elf.marks.iter().any(|found| found.contains(mark)))
    };
    if !has(&opens.export) || !has(&opens.string) {
        return Vec::new();
    }
    let mentioned: Vec<&str> = match &opens.mention {
        Some(glob) => elf
            .mentions
            .iter()
            .map(|mention| mention.name.as_str())
            .filter(|name| glob.matches(name))
            .collect(),
        None => vec![""],
    };
    let role = match opens.need {
        PluginNeed::Required => Role::Required,
        PluginNeed::IfInstalled => Role::IfInstalled,
        PluginNeed::Optional => Role::Optional,
    };
    let variables = release::variables(target, object, caller.build_info.as_deref());
    // Where the caller's CUDA release is not known, an installed library may be for another.
    let is_guess = variables.len() > 1
        && opens.names.iter().any(|name| {
            variables[0].iter().any(|(key, value)| {
                variables[1].get(key) != Some(value) && name.contains(&format!("{{{key}}}"))
            })
        });
    let evidence = if is_guess {
        Evidence::CatalogGuess
    } else {
        Evidence::Catalog
    };
    let edge = |mention: &str| {
        let templates = if opens.names.is_empty() {
            &["{name}".to_owned()][..]
        } else {
            &opens.names
        };
        let mut names: Vec<String> = Vec::new();
        let suffix = paths::split_library(mention).map_or("", |(_, suffix)| suffix);
        for template in templates.iter().map(|template| {
            template
                .replace("{name}", mention)
                .replace("{suffix}", suffix)
        }) {
            for set in &variables {
                let name = set.iter().fold(template.clone(), |name, (key, value)| {
                    name.replace(&format!("{{{key}}}"), value)
                });
                let name = match name.strip_prefix("$ORIGIN/") {
                    Some(rest) => paths::normalize(&paths::join(paths::parent(&object.path), rest)),
                    None => name,
                };
                if !name.contains('{') && !names.contains(&name) {
                    names.push(name);
                }
            }
        }
        (!names.is_empty()).then_some(Edge {
            names,
            role,
            evidence,
            by_libc: false,
        })
    };
    mentioned.into_iter().filter_map(edge).collect()
}
