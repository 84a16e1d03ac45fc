//! Reads one ELF file the way a loader does: through its program headers and dynamic table.

use std::sync::Arc;

use goblin::elf::dynamic::*;
use goblin::elf::header::{self, Header};
use goblin::elf::program_header::{PT_DYNAMIC, PT_GNU_STACK, PT_INTERP, PT_LOAD, PT_TLS};

use super::arch::Arch;
use super::bytes::{Bytes, ReadError, Result, string_at};
use super::dynamic::Dynamic;
use super::facts::{Elf, ElfKind, Tls};
use super::layout::{Layout, read_header, span};
use super::strings::{self, Hit, Wanted};
use super::tables::Tables;
use super::{device, extension, ldso, notes};
use crate::base::text::{Name, decode};
use crate::gpu::Found;

const DT_AUXILIARY: u64 = 0x7fff_fffd;
const DT_FILTER: u64 = 0x7fff_ffff;
const EM_CUDA: u16 = 190;
const EM_INTEL_GPU: u16 = 205;
const EM_AMDGPU: u16 = 224;

/// What was found in a file while it went past, where it cannot be searched any more.
pub struct Streamed {
    pub strings: Vec<Hit>,
    pub device_code: Found,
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
    elf.kind = match header.e_type {
        _ if matches!(
            arch.machine,
            EM_CUDA | EM_INTEL_GPU | EM_AMDGPU | header::EM_BPF
        ) =>
        {
            ElfKind::Inert
        }
        header::ET_EXEC => ElfKind::Executable,
        header::ET_DYN => ElfKind::Shared,
        _ => ElfKind::Inert,
    };
    if elf.kind == ElfKind::Inert {
        return Ok(());
    }
    let layout = Layout::read(bytes, arch, header)?;
    let dynamic = layout.segments(PT_DYNAMIC).last();
    let no_code = layout
        .segments(PT_LOAD)
        .any(|s| s.is_executable() && s.p_filesz == 0 && s.p_memsz > 0);
    if dynamic.map_or(no_code, |segment| segment.p_filesz == 0) {
        elf.kind = ElfKind::Inert;
        return Ok(());
    }
    check_segments(&layout)?;
    if let Some(segment) = layout.segments(PT_INTERP).next() {
        elf.interpreter = Some(name_at(&layout.contents(segment)?, 0)?);
    }
    let stack = layout.segments(PT_GNU_STACK).last();
    elf.executable_stack = stack.map_or(arch == Arch::X86_64, |segment| segment.is_executable());
    const LARGE_PAGE: u64 = 64 << 10;
    elf.needs_small_pages = layout
        .segments(PT_LOAD)
        .any(|own| (own.p_vaddr.wrapping_sub(own.p_offset) | own.p_align) % LARGE_PAGE != 0);
    elf.tls = layout
        .segments(PT_TLS)
        .filter(|own| own.p_memsz > 0)
        .last()
        .map(|own| {
            let align = own.p_align.clamp(1, 1 << 30).next_power_of_two();
            Tls {
                size: own.p_memsz.try_into().unwrap_or(u32::MAX),
                align: align as u32,
                first_byte: (own.p_vaddr % align) as u32,
            }
        });
    notes::Notes {
        build_id: elf.build_id,
        declared: elf.declared,
        isa_level: elf.isa_level,
    } = notes::read(&layout)?;
    let (strings, device_code) = streamed.map(|own| (own.strings, own.device_code)).unzip();
    elf.device_code = device::read(&layout, device_code)?;
    match dynamic {
        Some(segment) => {
            let dynamic = Dynamic::read(&layout.contents(segment)?, arch)?;
            fill_dynamic(elf, &layout, &dynamic, wanted, strings)
        }
        None if elf.kind == ElfKind::Shared => {
            Err(ReadError::Malformed("it has no dynamic section"))
        }
        None => Ok(()),
    }
}

fn fill_dynamic(
    elf: &mut Elf,
    layout: &Layout,
    dynamic: &Dynamic,
    wanted: &Wanted,
    streamed: Option<Vec<Hit>>,
) -> Result<()> {
    let names = layout.at(
        dynamic.get(DT_STRTAB).unwrap_or(0),
        dynamic.get(DT_STRSZ).unwrap_or(0),
    )?;
    let mut total = 0;
    for &(tag, value) in dynamic.entries() {
        if matches!(tag, DT_NEEDED | DT_FILTER | DT_AUXILIARY) {
            total += string_at(&names, value).len();
            if total > 1 << 20 {
                return Err(ReadError::Malformed(
                    "the names of its libraries take over 1 MiB",
                ));
            }
        }
        match tag {
            DT_NEEDED => elf.needed.push(name_at(&names, value)?),
            DT_FILTER | DT_AUXILIARY => elf
                .filters
                .push((name_at(&names, value)?, tag == DT_FILTER)),
            DT_SONAME => elf.soname = Some(name_at(&names, value)?),
            DT_RPATH => elf.rpath = Some(name_at(&names, value)?),
            DT_RUNPATH => elf.runpath = Some(name_at(&names, value)?),
            _ => {}
        }
    }
    elf.bind_now = dynamic.get(DT_BIND_NOW).is_some()
        || dynamic.has(DT_FLAGS, DF_BIND_NOW)
        || dynamic.has(DT_FLAGS_1, DF_1_NOW);
    elf.no_default_folders = dynamic.has(DT_FLAGS_1, DF_1_NODEFLIB);
    elf.no_dlopen = dynamic.has(DT_FLAGS_1, DF_1_NOOPEN);
    if dynamic.has(DT_FLAGS_1, DF_1_PIE) {
        elf.kind = ElfKind::Executable;
    }

    let tables = Tables::read(layout, dynamic, &names)?;
    elf.symbols = Arc::new(
        tables
            .summarize(dynamic.get(DT_SYMBOLIC).is_some() || dynamic.has(DT_FLAGS, DF_SYMBOLIC))?,
    );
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
        elf.extension = extension::read(layout, &tables, &decode(module))?;
    }
    if elf.soname.as_deref().is_some_and(ldso::is_glibc_loader) {
        elf.ldso = Some(ldso::read(
            &layout
                .bytes
                .get(0, layout.bytes.size().min(ldso::SEARCHED))?,
        ));
    } else if elf.python_module || tables.imports_dlopen() {
        if tables.imports_dlopen() {
            elf.marks = wanted.exports_among(&tables);
        }
        strings::fill(elf, layout, &tables, wanted, streamed)?;
    }
    Ok(())
}

fn name_at(table: &[u8], offset: u64) -> Result<Name> {
    match string_at(table, offset) {
        _ if offset >= table.len() as u64 => {
            Err(ReadError::Malformed("a name lies outside its string table"))
        }
        name if name.len() > 1 << 16 => Err(ReadError::Malformed("it has a name of over 64 KiB")),
        name => Ok(decode(name).into()),
    }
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
