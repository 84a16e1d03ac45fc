//! Reads one ELF file the way a loader does: through its program headers and dynamic table.

use std::sync::Arc;

use goblin::elf::dynamic::*;
use goblin::elf::header::{self, Header};
use goblin::elf::program_header::{PT_DYNAMIC, PT_GNU_STACK, PT_INTERP, PT_LOAD, PT_TLS};

use super::arch::Arch;
use super::bytes::{Bytes, ReadError, Result, string_at};
use super::dynamic::{Dynamic, DynamicEntry};
use super::facts::{Elf, ElfKind, Tls};
use super::layout::{Layout, read_header, span};
use super::strings::{self, StringHit, Wanted};
use super::tables::SymbolTables;
use super::{cpu, device, extension, ldso, node_addon, notes, summary};
use crate::base::text::{Name, decode};
use crate::gpu::FoundContainers;

const DT_AUXILIARY: u64 = 0x7fff_fffd;
const DT_FILTER: u64 = 0x7fff_ffff;
const EM_CUDA: u16 = 190;
const EM_INTEL_GPU: u16 = 205;
const EM_AMDGPU: u16 = 224;

/// What was found in a file while it went past, where it cannot be searched any more.
pub struct Streamed {
    pub strings: Vec<StringHit>,
    pub device_code: FoundContainers,
}

/// Damage becomes the result's `defect`; only a range that was not kept, or failed I/O, is an error.
pub fn parse(bytes: &dyn Bytes, wanted: &Wanted, streamed: Option<Streamed>) -> Result<Elf> {
    let mut elf = Elf::default();
    match fill(&mut elf, bytes, wanted, streamed) {
        Ok(()) => {}
        Err(ReadError::Malformed(why)) => elf.defect = Some(why.to_owned()),
        Err(other) => return Err(other),
    }
    Ok(elf)
}

fn fill(
    elf: &mut Elf,
    bytes: &dyn Bytes,
    wanted: &Wanted,
    streamed: Option<Streamed>,
) -> Result<()> {
    let (arch, header) = read_header(&bytes.get(0, bytes.size().min(64))?)?;
    elf.arch = arch;
    elf.odd_header = odd_header(&header).map(str::to_owned);
    elf.kind = kind_of(&header);
    if elf.kind == ElfKind::Inert {
        return Ok(());
    }
    let layout = Layout::read(bytes, arch, header)?;
    elf.debug_bytes = debug_bytes(&layout)?;
    if is_debug_information(&layout) {
        elf.kind = ElfKind::Inert;
        return Ok(());
    }
    check_segments(&layout)?;
    fill_from_segments(elf, &layout)?;
    let (strings, device_code) = streamed
        .map(|found| (found.strings, found.device_code))
        .unzip();
    elf.device_code = device::read(&layout, device_code)?;
    match layout.segments(PT_DYNAMIC).last() {
        Some(segment) => {
            let dynamic = Dynamic::read(&layout.contents(segment)?, arch)?;
            fill_dynamic(elf, &layout, &dynamic, wanted, strings)
        }
        None if elf.kind == ElfKind::Shared => {
            Err(ReadError::Malformed("it has no dynamic section"))
        }
        None => {
            let dynamic = Dynamic::default();
            let tables = SymbolTables::read(&layout, &dynamic, &[])?;
            fill_cpu(elf, &layout, &dynamic, &tables)
        }
    }
}

fn fill_cpu(
    elf: &mut Elf,
    layout: &Layout,
    dynamic: &Dynamic,
    tables: &SymbolTables,
) -> Result<()> {
    elf.cpu = cpu::uses(layout, dynamic, tables)?;
    elf.is_rust = !elf.cpu.is_empty() && cpu::is_rust(layout).unwrap_or(false);
    Ok(())
}

fn kind_of(header: &Header) -> ElfKind {
    if matches!(
        header.e_machine,
        EM_CUDA | EM_INTEL_GPU | EM_AMDGPU | header::EM_BPF
    ) {
        return ElfKind::Inert;
    }
    match header.e_type {
        header::ET_EXEC => ElfKind::Executable,
        header::ET_DYN => ElfKind::Shared,
        _ => ElfKind::Inert,
    }
}

/// Separate debug information keeps the program headers of its file, but not the bytes that they describe.
fn is_debug_information(layout: &Layout) -> bool {
    match layout.segments(PT_DYNAMIC).last() {
        Some(dynamic) => dynamic.p_filesz == 0,
        None => layout
            .segments(PT_LOAD)
            .any(|load| load.is_executable() && load.p_filesz == 0 && load.p_memsz > 0),
    }
}

fn debug_bytes(layout: &Layout) -> Result<u64> {
    let mut bytes = 0u64;
    for (name, section) in layout.sections()? {
        if name.starts_with(".debug_") || name.starts_with(".zdebug_") {
            bytes = bytes.saturating_add(section.sh_size);
        }
    }
    Ok(bytes.min(layout.bytes.size()))
}

fn fill_from_segments(elf: &mut Elf, layout: &Layout) -> Result<()> {
    const LARGE_PAGE: u64 = 64 << 10;
    if let Some(segment) = layout.segments(PT_INTERP).next() {
        elf.interpreter = Some(name_at(&layout.contents(segment)?, 0)?);
    }
    elf.executable_stack = match layout.segments(PT_GNU_STACK).last() {
        Some(stack) => stack.is_executable(),
        None => layout.arch == Arch::X86_64,
    };
    elf.needs_small_pages = layout
        .segments(PT_LOAD)
        .any(|load| (load.p_vaddr.wrapping_sub(load.p_offset) | load.p_align) % LARGE_PAGE != 0);
    elf.tls = tls_block(layout);
    let notes = notes::read(layout)?;
    elf.build_id = notes.build_id;
    elf.declared = notes.declared;
    elf.isa_level = notes.isa_level;
    Ok(())
}

fn tls_block(layout: &Layout) -> Option<Tls> {
    let segment = layout
        .segments(PT_TLS)
        .filter(|segment| segment.p_memsz > 0)
        .last()?;
    let align = segment.p_align.clamp(1, 1 << 30).next_power_of_two();
    Some(Tls {
        size: segment.p_memsz.try_into().unwrap_or(u32::MAX),
        align: align as u32,
        first_byte: (segment.p_vaddr % align) as u32,
    })
}

fn fill_dynamic(
    elf: &mut Elf,
    layout: &Layout,
    dynamic: &Dynamic,
    wanted: &Wanted,
    streamed: Option<Vec<StringHit>>,
) -> Result<()> {
    let names = layout.at(
        dynamic.get(DT_STRTAB).unwrap_or(0),
        dynamic.get(DT_STRSZ).unwrap_or(0),
    )?;
    fill_names(elf, dynamic, &names)?;
    fill_flags(elf, dynamic);
    let tables = SymbolTables::read(layout, dynamic, &names)?;
    elf.symbols = Arc::new(summary::summarize(&tables, dynamic)?);
    fill_from_exports(elf, layout, &tables, wanted)?;
    elf.node_abi = node_addon::registered_abi(layout, &tables)?;
    fill_cpu(elf, layout, dynamic, &tables)?;
    if elf.soname.as_deref().is_some_and(ldso::is_glibc_loader) {
        let start = layout
            .bytes
            .get(0, layout.bytes.size().min(ldso::SEARCHED))?;
        elf.ldso = Some(ldso::read(&start));
        return Ok(());
    }
    let imports_dlopen = tables.imports_dlopen();
    if imports_dlopen {
        elf.marks = wanted.exports_among(&tables);
    }
    // A program's strings tell which shell it is, or which release of an assembler.
    if imports_dlopen || elf.python_module || elf.interpreter.is_some() {
        strings::fill(elf, layout, &tables, wanted, streamed)?;
    }
    Ok(())
}

/// The file's soname, the libraries that it needs, and its search paths.
fn fill_names(elf: &mut Elf, dynamic: &Dynamic, names: &[u8]) -> Result<()> {
    let mut library_name_bytes = 0;
    for &DynamicEntry { tag, value } in dynamic.entries() {
        if matches!(tag, DT_NEEDED | DT_FILTER | DT_AUXILIARY) {
            library_name_bytes += string_at(names, value).len();
            if library_name_bytes > 1 << 20 {
                return Err(ReadError::Malformed(
                    "the names of its libraries take over 1 MiB",
                ));
            }
        }
        match tag {
            DT_NEEDED => elf.needed.push(name_at(names, value)?),
            DT_FILTER | DT_AUXILIARY => elf.filters.push(super::facts::Filter {
                name: name_at(names, value)?,
                is_required: tag == DT_FILTER,
            }),
            DT_SONAME => elf.soname = Some(name_at(names, value)?),
            DT_RPATH => elf.rpath = Some(name_at(names, value)?),
            DT_RUNPATH => elf.runpath = Some(name_at(names, value)?),
            _ => {}
        }
    }
    Ok(())
}

fn fill_flags(elf: &mut Elf, dynamic: &Dynamic) {
    elf.bind_now = dynamic.get(DT_BIND_NOW).is_some()
        || dynamic.has(DT_FLAGS, DF_BIND_NOW)
        || dynamic.has(DT_FLAGS_1, DF_1_NOW);
    elf.no_default_folders = dynamic.has(DT_FLAGS_1, DF_1_NODEFLIB);
    elf.no_dlopen = dynamic.has(DT_FLAGS_1, DF_1_NOOPEN);
    if dynamic.has(DT_FLAGS_1, DF_1_PIE) {
        elf.kind = ElfKind::Executable;
    }
}

/// The values of the wanted variables and, where the file is a Python module, what it imports.
fn fill_from_exports(
    elf: &mut Elf,
    layout: &Layout,
    tables: &SymbolTables,
    wanted: &Wanted,
) -> Result<()> {
    let mut module = None;
    for (name, address) in tables.definitions() {
        module = module.or_else(|| extension::initialised_by(name));
        if wanted.values.iter().any(|value| value.as_bytes() == name) {
            match layout.at(address, 4) {
                Ok(value) => elf.values.push((decode(name), layout.arch.u32(&value, 0))),
                Err(ReadError::Malformed(_)) => {}
                Err(other) => return Err(other),
            }
        }
    }
    if let Some(module) = module {
        elf.python_module = true;
        elf.extension = extension::read(layout, tables, &decode(module))?;
    }
    Ok(())
}

fn name_at(table: &[u8], offset: u64) -> Result<Name> {
    if offset >= table.len() as u64 {
        return Err(ReadError::Malformed("a name lies outside its string table"));
    }
    let name = string_at(table, offset);
    if name.len() > 1 << 16 {
        return Err(ReadError::Malformed("it has a name of over 64 KiB"));
    }
    Ok(decode(name).into())
}

fn check_segments(layout: &Layout) -> Result<()> {
    const SMALLEST_PAGE: u64 = 4096;
    let mut loads = layout.segments(PT_LOAD).peekable();
    if loads.peek().is_none() {
        return Err(ReadError::Malformed("it has no loadable segments"));
    }
    for segment in loads {
        if segment.p_filesz > 0 && span(segment).end > layout.bytes.size() {
            return Err(ReadError::Malformed("it is cut off"));
        }
        if segment.p_vaddr.wrapping_sub(segment.p_offset) % SMALLEST_PAGE != 0 {
            return Err(ReadError::Malformed(
                "its segments are not aligned to pages",
            ));
        }
    }
    Ok(())
}

fn odd_header(header: &Header) -> Option<&'static str> {
    let ident = &header.e_ident;
    if !matches!(
        ident[header::EI_OSABI],
        header::ELFOSABI_SYSV | header::ELFOSABI_GNU
    ) {
        Some("it is built for another operating system")
    } else if ident[header::EI_VERSION] != 1 || header.e_version != 1 {
        Some("it has an unknown ELF version")
    } else if ident[header::EI_ABIVERSION] != 0 && ident[header::EI_OSABI] == header::ELFOSABI_SYSV
    {
        Some("it has an unknown ABI version")
    } else if ident[9..].iter().any(|&byte| byte != 0) {
        Some("the padding in its header is not zero")
    } else {
        None
    }
}
