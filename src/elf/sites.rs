//! Call sites: what the code does with a string whose address it takes.

use std::ops::Range;

use goblin::elf::header::ET_EXEC;
use rustc_hash::FxHashMap;

use super::arguments::reaches_dlopen;
use super::bytes::Result;
use super::code::{Callee, Code};
use super::layout::Layout;
use super::patterns::{CodePiece, REACH};
use super::tables::SymbolTables;

/// Ordered by weight: of several uses the greatest counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum StringUse {
    /// Compared or printed.
    Other,
    /// Copied, formatted or handed to a function that may open it.
    Unknown,
    Dlopen,
}

/// Functions whose string arguments go nowhere.
const SINKS: [&str; 16] = [
    "strcmp",
    "strncmp",
    "strcasecmp",
    "strstr",
    "strcasestr",
    "memcmp",
    "bcmp",
    "memmem",
    "fnmatch",
    "puts",
    "fputs",
    "fwrite",
    "printf",
    "fprintf",
    "__printf_chk",
    "__fprintf_chk",
];

/// Code is searched in pieces of this size, which malloc serves without new pages. Each is read with a margin, for
/// what lies across its ends.
const PIECE: u64 = 256 << 10;
const MARGIN: u64 = 256;
/// So many references to library names are followed in one file.
const MOST_FOLLOWED: usize = 2_000;

/// How many bytes lie between two calls that belong together.
const NEARBY: u64 = 128;

/// A string that is passed to a function.
pub struct StringArgument {
    pub string: u64,
    /// The address of the call.
    pub call: u64,
    /// Right after the call, it is passed to a function of the same file.
    pub is_used_again: bool,
}

/// A reference to a string, and the call that follows it.
struct CallSite<'a> {
    string: u64,
    /// The register that gets the string, and the address of the next instruction.
    register: u8,
    after: u64,
    /// The address of the call.
    call: Option<u64>,
    /// The function, if another file defines it.
    function: Option<&'a [u8]>,
}

/// In the order of the code.
fn sites<'a>(
    layout: &Layout,
    code: &Code<'a>,
    is_string: &dyn Fn(u64) -> bool,
) -> Result<Vec<CallSite<'a>>> {
    let mut sites = Vec::new();
    for region in &code.regions {
        for start in region.clone().step_by(PIECE as usize) {
            let end = start.saturating_add(PIECE).min(region.end);
            let base = start.saturating_sub(MARGIN).max(region.start);
            let Some(bytes) = code.bytes(base..end.saturating_add(MARGIN).min(region.end))? else {
                continue;
            };
            let mut piece = CodePiece::new(code.arch, &bytes, base);
            piece.may_be_fixed = layout.header.e_type == ET_EXEC;
            let found = sites_in(&piece, code, is_string);
            sites.extend(found.filter(|site| (start..end).contains(&site.after)));
        }
    }
    Ok(sites)
}

fn sites_in<'a>(
    piece: &CodePiece,
    code: &Code<'a>,
    is_string: &dyn Fn(u64) -> bool,
) -> impl Iterator<Item = CallSite<'a>> {
    piece.references(is_string).into_iter().map(|reference| {
        let call = piece.next_call(reference.after, &|address| code.contains(address));
        CallSite {
            string: reference.string,
            register: reference.register,
            after: piece.address(reference.after),
            call: call.as_ref().map(|call| piece.address(call.offset)),
            function: match call.map(|call| code.callee(call.target)) {
                Some(Callee::Imported(name)) => Some(name),
                _ => None,
            },
        }
    })
}

/// The use of each address in the sorted `strings` that the code refers to.
pub fn classify(
    layout: &Layout,
    tables: &SymbolTables,
    strings: &[u64],
) -> Result<FxHashMap<u64, StringUse>> {
    let mut uses = FxHashMap::default();
    let (Some(&lowest), Some(&highest)) = (strings.first(), strings.last()) else {
        return Ok(uses);
    };
    let is_string = |address: u64| {
        (lowest..=highest).contains(&address) && strings.binary_search(&address).is_ok()
    };
    let Some(code) = Code::of(layout, tables)? else {
        return Ok(uses);
    };
    for (index, site) in sites(layout, &code, &is_string)?.into_iter().enumerate() {
        let is_opened = index < MOST_FOLLOWED && reaches_dlopen(&code, site.after, site.register);
        let usage = match site.function {
            _ if is_opened => StringUse::Dlopen,
            Some(name) if SINKS.iter().any(|sink| sink.as_bytes() == name) => StringUse::Other,
            _ => StringUse::Unknown,
        };
        let known = uses.entry(site.string).or_insert(usage);
        *known = usage.max(*known);
    }
    Ok(uses)
}

/// For each call of a function that takes one string, the string that the code refers to last before it.
pub fn first_arguments(
    layout: &Layout,
    tables: &SymbolTables,
    is_function: &dyn Fn(&[u8]) -> bool,
    is_string: &dyn Fn(u64) -> bool,
) -> Result<Vec<StringArgument>> {
    if !tables.references.iter().any(|reference| {
        tables
            .imported_name(reference.symbol)
            .is_some_and(is_function)
    }) {
        return Ok(Vec::new());
    }
    let Some(code) = Code::of(layout, tables)? else {
        return Ok(Vec::new());
    };
    let sites = sites(layout, &code, is_string)?;
    let mut arguments = Vec::new();
    for (index, site) in sites.iter().enumerate() {
        let later = &sites[index + 1..];
        if let Some(call) = site.call
            && site.function.is_some_and(is_function)
            && later.first().is_none_or(|next| next.call != site.call)
        {
            let mut nearby = later
                .iter()
                .take_while(|next| next.call.is_some_and(|at| at.abs_diff(call) < NEARBY));
            arguments.push(StringArgument {
                string: site.string,
                call,
                is_used_again: nearby
                    .any(|next| next.string == site.string && next.function.is_none()),
            });
        }
    }
    Ok(arguments)
}

/// Whether the code at these addresses may call one of the functions that another file defines.
pub fn calls_any(
    layout: &Layout,
    tables: &SymbolTables,
    addresses: Range<u64>,
    is_function: &dyn Fn(&[u8]) -> bool,
) -> Result<bool> {
    let Some(code) = Code::of(layout, tables)? else {
        return Ok(false);
    };
    let Some(bytes) = code.bytes(addresses.clone())? else {
        return Ok(true);
    };
    let piece = CodePiece::new(code.arch, &bytes, addresses.start);
    let mut at = 0;
    while at < bytes.len() {
        let Some(call) = piece.next_call(at, &|address| code.contains(address)) else {
            at += REACH;
            continue;
        };
        if matches!(code.callee(call.target), Callee::Imported(name) if is_function(name)) {
            return Ok(true);
        }
        at = call.offset + 4;
    }
    Ok(false)
}
