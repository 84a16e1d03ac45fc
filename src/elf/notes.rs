//! ELF notes: the build id, and the `dlopen` calls that a file declares in `.note.dlopen`.

use goblin::elf::note::NT_GNU_BUILD_ID;
use goblin::elf::program_header::PT_NOTE;
use serde::{Deserialize, Serialize};

use super::bytes::{ReadError, Result, string_at};
use super::layout::Layout;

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

pub fn read(layout: &Layout) -> Result<(Vec<u8>, Vec<Declared>)> {
    let (mut build_id, mut declared) = (Vec::new(), Vec::new());
    for segment in layout.segments(PT_NOTE).filter(|segment| segment.p_filesz <= 1 << 20).take(16) {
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
            let Some(text) = rest.get(text_start..text_start + text_size as usize) else { break };
            match (string_at(&rest[..text_start], 12), kind) {
                (b"GNU", NT_GNU_BUILD_ID) => build_id = text.to_vec(),
                (b"FDO", NT_FDO_DLOPEN_METADATA) => {
                    declared.extend(serde_json::from_slice::<Vec<Declared>>(string_at(text, 0)).unwrap_or_default());
                }
                _ => {}
            }
            rest = rest.get((text_start + text.len()).next_multiple_of(align)..).unwrap_or_default();
        }
    }
    declared.retain(|entry| !entry.soname.is_empty());
    Ok((build_id, declared))
}
