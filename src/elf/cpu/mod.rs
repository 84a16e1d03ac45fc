//! What a file's code needs of the CPU without asking it first. Holding newer instructions shows nothing by itself.

mod certain;
mod endings;
mod functions;
mod starts;
mod throughout;

use serde::{Deserialize, Serialize};

use super::bytes::{ReadError, Result};
use super::code::Code;
use super::dynamic::Dynamic;
use super::layout::Layout;
use super::tables::SymbolTables;
use certain::{Sighting, Walker};
use functions::Functions;

/// The first instruction of one extension that some evidence shows to run.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CpuUse {
    /// The extension's name in the catalog.
    pub feature: String,
    pub evidence: CpuEvidence,
    pub instruction: String,
    /// The functions that lead to it, outermost first: their symbols, or else their addresses.
    pub path: Vec<String>,
}

/// From the surest to the least sure.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum CpuEvidence {
    /// An initialiser comes to it on every path, so it runs whenever the file is loaded.
    Initialiser,
    /// The same for the init function of a Python module.
    ModuleInit,
    Main,
    /// The file is a Go program whose runtime refuses a CPU without it.
    GoLevel,
    /// The whole file is built with it, and is unlikely to survive its first call.
    Throughout,
}

/// A file whose code cannot be read needs nothing that is known.
pub(super) fn uses(
    layout: &Layout,
    dynamic: &Dynamic,
    tables: &SymbolTables,
) -> Result<Vec<CpuUse>> {
    match follow_code(layout, dynamic, tables) {
        Err(ReadError::NotKept | ReadError::Malformed(_)) => Ok(Vec::new()),
        result => result,
    }
}

/// rustc signs `.comment`, and leaves the paths of its standard library in the read-only data.
pub(super) fn is_rust(layout: &Layout) -> Result<bool> {
    const LARGEST_SEARCHED: u64 = 4 << 20;
    for (name, section) in layout.sections()?.iter().rev() {
        let mark: &[u8] = match name.as_str() {
            ".comment" => b"rustc version",
            ".rodata" => b"/rustc/",
            _ => continue,
        };
        let bytes = layout
            .bytes
            .get(section.sh_offset, section.sh_size.min(LARGEST_SEARCHED))?;
        if memchr::memmem::find(&bytes, mark).is_some() {
            return Ok(true);
        }
    }
    Ok(false)
}

fn follow_code(layout: &Layout, dynamic: &Dynamic, tables: &SymbolTables) -> Result<Vec<CpuUse>> {
    // Each address is looked up among the segments, of which a real file has a dozen.
    const MOST_SEGMENTS: usize = 256;
    if layout.segments.len() > MOST_SEGMENTS {
        return Ok(Vec::new());
    }
    let Some(code) = Code::of(layout, tables)? else {
        return Ok(Vec::new());
    };
    if let Some(uses) = starts::go_level(layout)? {
        return Ok(uses);
    }
    let functions = Functions::read(layout);
    let starts = starts::of(layout, dynamic, tables, &code, &functions);
    let mut walker = Walker::new(&code, &functions);
    let mut found: Vec<(CpuEvidence, Sighting)> = Vec::new();
    for start in &starts {
        let sightings = walker.follow(start.address).into_iter();
        found.extend(sightings.map(|sighting| (start.evidence, sighting)));
    }
    let sightings = throughout::sightings(&code, &functions, tables, &starts).into_iter();
    found.extend(sightings.map(|sighting| (CpuEvidence::Throughout, sighting)));
    found.sort_by_key(|(evidence, sighting)| (*evidence, sighting.feature));
    found.dedup_by_key(|(evidence, sighting)| (*evidence, sighting.feature));

    let addresses = found.iter().flat_map(|(_, sighting)| &sighting.path);
    let names = functions::names(layout, tables, addresses.copied().collect());
    let uses = found.into_iter().map(|(evidence, sighting)| CpuUse {
        feature: sighting.feature.to_owned(),
        evidence,
        instruction: code
            .instruction(sighting.address)
            .map(|instruction| instruction.text())
            .unwrap_or_default(),
        path: sighting.path.iter().map(|start| names.of(*start)).collect(),
    });
    Ok(uses.collect())
}
