//! Recognises a whole file that was built for a newer CPU, by a sample of its functions.
//!
//! A compiler that may use AVX gives it even to copies and to single numbers, and emits no SSE. A library that chooses
//! at run time has newer code only in its kernels. On AArch64 the same holds for LSE and exclusive loads.

use rustc_hash::{FxHashMap, FxHashSet};

use super::CpuEvidence;
use super::certain::{Sighting, is_guard_function};
use super::functions::Functions;
use super::starts::Start;
use crate::elf::code::Code;
use crate::elf::decode::Encoding;
use crate::elf::tables::SymbolTables;

const MOST_FUNCTIONS: usize = 512;
/// Of one function, and of `main` or a module's init function.
const MOST_INSTRUCTIONS: usize = 300;
const MOST_INSTRUCTIONS_OF_ENTRY: usize = 5_000;
/// The sample ends once so many functions with old code outnumber those with new.
const ENOUGH_OLD: usize = 12;
/// A large file needs so many ordinary functions with new code, and so many for each with old code. Those come from
/// static libraries, such as Rust's own.
const FEWEST_NEW: usize = 8;
const NEW_PER_OLD: usize = 4;
/// So many do in a small file that has no old code at all.
const FEWEST_NEW_ALONE: usize = 3;
/// An extension counts if one in so many of those functions has it.
const RAREST_FEATURE: usize = 10;

/// What one function is made of.
#[derive(Default)]
struct Profile {
    start: u64,
    has_old: bool,
    has_new: bool,
    has_vectors: bool,
    has_guard: bool,
    /// For each extension, its first instruction.
    features: FxHashMap<&'static str, u64>,
}

impl Profile {
    fn of(code: &Code, functions: &Functions, start: u64, most: usize) -> Self {
        let mut profile = Self {
            start,
            ..Self::default()
        };
        let end = functions.after(start).unwrap_or(u64::MAX);
        let mut address = start;
        for _ in 0..most {
            let Some(instruction) = code.instruction(address).filter(|_| address < end) else {
                break;
            };
            match instruction.encoding() {
                Encoding::Old => profile.has_old = true,
                Encoding::New => profile.has_new = true,
                Encoding::Vector => profile.has_vectors = true,
                Encoding::Neutral => {}
            }
            profile.has_guard |= instruction.asks_the_cpu();
            for feature in instruction.features() {
                profile.features.entry(feature).or_insert(address);
            }
            address = instruction.next();
        }
        profile
    }

    /// Whether it does everyday work with new instructions, and is no kernel.
    fn is_ordinary_and_new(&self) -> bool {
        self.has_new && !self.has_old && !self.has_vectors && !self.has_guard
    }

    fn sightings(&self) -> impl Iterator<Item = Sighting> {
        self.features.iter().map(|(feature, address)| Sighting {
            feature,
            address: *address,
            path: vec![self.start],
        })
    }
}

pub fn sightings(
    code: &Code,
    functions: &Functions,
    tables: &SymbolTables,
    starts: &[Start],
) -> Vec<Sighting> {
    let sample = sample(code, functions);
    let mut found = in_most_functions(&sample, FEWEST_NEW);
    if sample.len() == functions.0.len() {
        found.extend(in_small_file(&sample, tables, starts));
    }
    for start in starts {
        if start.evidence != CpuEvidence::Initialiser && functions.starts_at(start.address) {
            // No compiler puts code for another CPU into a function; it can only call such code.
            let entry = Profile::of(code, functions, start.address, MOST_INSTRUCTIONS_OF_ENTRY);
            if entry.is_ordinary_and_new() {
                found.extend(entry.sightings());
            }
        }
    }
    found
}

/// Functions from all over the file, in an order of which each beginning is spread out too.
fn sample(code: &Code, functions: &Functions) -> Vec<Profile> {
    let count = functions.0.len().min(MOST_FUNCTIONS);
    let mut places: Vec<usize> = (0..count).collect();
    places.sort_by_key(|place| place.reverse_bits());
    let mut sample = Vec::new();
    let mut old = 0;
    let mut new = 0;
    for place in places {
        let start = functions.0[place * functions.0.len() / count];
        let profile = Profile::of(code, functions, start, MOST_INSTRUCTIONS);
        old += usize::from(profile.has_old);
        new += usize::from(profile.is_ordinary_and_new());
        sample.push(profile);
        if old >= ENOUGH_OLD + new {
            break;
        }
    }
    sample
}

fn in_most_functions(sample: &[Profile], fewest: usize) -> Vec<Sighting> {
    let old = sample.iter().filter(|profile| profile.has_old).count();
    let new: Vec<&Profile> = sample
        .iter()
        .filter(|profile| profile.is_ordinary_and_new())
        .collect();
    if new.len() < fewest.max(old * NEW_PER_OLD) {
        return Vec::new();
    }
    let mut counts = FxHashMap::<&str, usize>::default();
    for feature in new.iter().flat_map(|profile| profile.features.keys()) {
        *counts.entry(feature).or_default() += 1;
    }
    let all = new.iter().flat_map(|profile| profile.sightings());
    all.filter(|sighting| counts[sighting.feature] * RAREST_FEATURE >= new.len())
        .collect()
}

/// A file with a few functions, no old code and no way to ask the CPU needs what its ordinary functions use,
/// and those that it exports.
fn in_small_file(sample: &[Profile], tables: &SymbolTables, starts: &[Start]) -> Vec<Sighting> {
    let mut references = tables.references.iter();
    let may_choose = sample
        .iter()
        .any(|profile| profile.has_old || profile.has_guard)
        || references.any(|reference| {
            tables
                .imported_name(reference.symbol)
                .is_some_and(is_guard_function)
        })
        || tables.exports().any(|(_, symbol)| symbol.is_indirect);
    if may_choose {
        return Vec::new();
    }
    let mut public: FxHashSet<u64> = tables.definitions().map(|(_, address)| address).collect();
    // The file may decide when to call one that it refers to itself.
    for reference in &tables.references {
        if let Some(symbol) = tables.symbol(reference.symbol) {
            public.remove(&symbol.address);
        }
    }
    public.extend(
        starts
            .iter()
            .filter(|start| start.evidence == CpuEvidence::Main)
            .map(|start| start.address),
    );
    let exported = sample
        .iter()
        .filter(|profile| public.contains(&profile.start));
    // Without the newer encodings, one function for one extension is as likely a kernel that its callers choose.
    let built_for_newer = exported.filter(|profile| profile.has_new || profile.has_vectors);
    let mut found: Vec<Sighting> = built_for_newer.flat_map(Profile::sightings).collect();
    found.extend(in_most_functions(sample, FEWEST_NEW_ALONE));
    found
}
