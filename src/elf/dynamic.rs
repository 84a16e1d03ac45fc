//! The dynamic table, as tags and values.

use goblin::elf::dynamic::DT_NULL;

use super::arch::Arch;
use super::bytes::{ReadError, Result};

const MOST_DYNAMIC_ENTRIES: usize = 10_000;

#[derive(Clone, Copy)]
pub struct DynamicEntry {
    pub tag: u64,
    pub value: u64,
}

/// The entries of PT_DYNAMIC.
#[derive(Default)]
pub struct Dynamic(Vec<DynamicEntry>);

impl Dynamic {
    pub fn read(data: &[u8], arch: Arch) -> Result<Self> {
        let entries = data
            .chunks_exact(2 * arch.word_size())
            .map(|entry| DynamicEntry {
                tag: arch.word(entry, 0),
                value: arch.word(entry, 1),
            });
        let entries: Vec<_> = entries
            .take_while(|entry| entry.tag != DT_NULL)
            .take(MOST_DYNAMIC_ENTRIES + 1)
            .collect();
        if entries.len() > MOST_DYNAMIC_ENTRIES {
            return Err(ReadError::Malformed(
                "its dynamic table has over 10,000 entries",
            ));
        }
        Ok(Self(entries))
    }

    pub fn entries(&self) -> &[DynamicEntry] {
        &self.0
    }

    /// Of repeated tags the last counts.
    pub fn get(&self, tag: u64) -> Option<u64> {
        self.0
            .iter()
            .rfind(|entry| entry.tag == tag)
            .map(|entry| entry.value)
    }

    pub fn has(&self, tag: u64, flag: u64) -> bool {
        self.get(tag).is_some_and(|flags| flags & flag != 0)
    }
}
