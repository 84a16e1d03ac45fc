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
    pub priority: Priority,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Priority {
    Required,
    #[default]
    Recommended,
    Suggested,
}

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
    let (mut build_id, mut declared, mut isa_level) = (Vec::new(), Vec::new(), None);
    for segment in layout
        .segments(PT_NOTE)
        .filter(|segment| segment.p_filesz <= 1 << 20)
        .take(16)
    {
        // No loader needs the notes, so damage here is no defect.
        let data = match layout.contents(segment) {
            Err(ReadError::Malformed(_)) => continue,
            other => other?,
        };
        let align = if segment.p_align == 8 { 8 } else { 4 };
        let mut rest = &data[..];
        while rest.len() >= 12 {
            let [name_size, text_size, kind] = [0, 4, 8].map(|at| layout.arch.u32(rest, at));
            let text_start = (12 + name_size as usize).next_multiple_of(align);
            let Some(text) = rest.get(text_start..text_start + text_size as usize) else {
                break;
            };
            match (string_at(&rest[..text_start], 12), kind) {
                (b"GNU", NT_GNU_BUILD_ID) => build_id = text.to_vec(),
                (b"GNU", NT_GNU_PROPERTY) => {
                    isa_level = isa_level.max(isa_level_of(layout.arch, text))
                }
                (b"FDO", NT_FDO_DLOPEN_METADATA) => {
                    declared.extend(
                        serde_json::from_slice::<Vec<Declared>>(string_at(text, 0))
                            .unwrap_or_default(),
                    );
                }
                _ => {}
            }
            rest = rest
                .get((text_start + text.len()).next_multiple_of(align)..)
                .unwrap_or_default();
        }
    }
    declared.retain(|entry| !entry.soname.is_empty());
    Ok(Notes {
        build_id,
        declared,
        isa_level,
    })
}
