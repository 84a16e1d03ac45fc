//! ELF notes: the build id, the x86-64 level, and the `dlopen` calls that a file declares in `.note.dlopen`.

use goblin::elf::note::NT_GNU_BUILD_ID;
use goblin::elf::program_header::PT_NOTE;
use serde::{Deserialize, Serialize};

use super::arch::Arch;
use super::bytes::{ReadError, Result, string_at};
use super::layout::Layout;

const NT_GNU_PROPERTY: u32 = 5;
const NT_FDO_DLOPEN_METADATA: u32 = 0x407c_0c0a;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Declared {
    /// Alternatives, most wanted first.
    pub soname: Vec<String>,
    #[serde(default)]
    pub priority: NotePriority,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum NotePriority {
    Required,
    #[default]
    Recommended,
    Suggested,
}

#[derive(Default)]
pub struct Notes {
    pub build_id: Vec<u8>,
    pub declared: Vec<Declared>,
    pub isa_level: Option<u8>,
}

/// Each property is a type, a size and that many bytes.
fn isa_level_of(arch: Arch, mut properties: &[u8]) -> Option<u8> {
    const X86_ISA_1_NEEDED: u32 = 0xc000_8002;
    while properties.len() >= 12 && arch.u32(properties, 0) != X86_ISA_1_NEEDED {
        properties =
            properties.get((8 + arch.u32(properties, 4) as usize).next_multiple_of(8)..)?;
    }
    let level = (arch.u32(properties.get(..12)?, 8) & 0xf).checked_ilog2()? + 1;
    (arch == Arch::X86_64 && level > 1).then_some(level as u8)
}

pub fn read(layout: &Layout) -> Result<Notes> {
    let mut notes = Notes::default();
    let segments = layout
        .segments(PT_NOTE)
        .filter(|segment| segment.p_filesz <= 1 << 20);
    for segment in segments.take(16) {
        // No loader needs the notes, so damage here is no defect.
        let data = match layout.contents(segment) {
            Err(ReadError::Malformed(_)) => continue,
            other => other?,
        };
        let align = if segment.p_align == 8 { 8 } else { 4 };
        notes.add_segment(layout.arch, &data, align);
    }
    notes.declared.retain(|entry| !entry.soname.is_empty());
    Ok(notes)
}

impl Notes {
    /// Each note is three numbers, its owner's name and its content.
    fn add_segment(&mut self, arch: Arch, mut rest: &[u8], align: usize) {
        const HEADER: usize = 12;
        while rest.len() >= HEADER {
            let name_size = arch.u32(rest, 0) as usize;
            let content_size = arch.u32(rest, 4) as usize;
            let kind = arch.u32(rest, 8);
            let start = (HEADER + name_size).next_multiple_of(align);
            let end = start + content_size;
            let Some(content) = rest.get(start..end) else {
                break;
            };
            match (string_at(&rest[..start], HEADER as u64), kind) {
                (b"GNU", NT_GNU_BUILD_ID) => self.build_id = content.to_vec(),
                (b"GNU", NT_GNU_PROPERTY) => {
                    self.isa_level = self.isa_level.max(isa_level_of(arch, content));
                }
                (b"FDO", NT_FDO_DLOPEN_METADATA) => {
                    let declared = serde_json::from_slice::<Vec<Declared>>(string_at(content, 0));
                    self.declared.extend(declared.unwrap_or_default());
                }
                _ => {}
            }
            rest = rest.get(end.next_multiple_of(align)..).unwrap_or_default();
        }
    }
}
