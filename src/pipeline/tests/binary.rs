//! Writes small ELF files, and reads them back as the scanner does: a mark that it cannot find must fail a test.

use std::sync::LazyLock;

use goblin::elf::dynamic::*;
use goblin::elf::program_header::*;

use crate::elf::{self, Elf, Wanted};
use crate::fix::tests::layout::{CATALOG, LOADER};

const HEADERS: usize = 512;
const PAGE: usize = 4096;
const SYMBOL_SIZE: usize = 24;
const R_X86_64_GLOB_DAT: u64 = 6;

#[derive(Clone, Default)]
pub struct Binary {
    is_program: bool,
    /// The entries of the dynamic table whose values are names.
    names: Vec<(u64, String)>,
    imports: Vec<String>,
    /// Each is a 32-bit variable, with its value.
    exports: Vec<(String, u32)>,
    strings: Vec<String>,
}

impl Binary {
    pub fn program() -> Self {
        let program = Self {
            is_program: true,
            ..Self::default()
        };
        program.needing("libc.so.6")
    }

    pub fn library(soname: &str) -> Self {
        Self::default().naming(DT_SONAME, soname)
    }

    pub fn extension(module: &str) -> Self {
        Self::default().exporting(&format!("PyInit_{module}"))
    }

    fn naming(mut self, tag: u64, name: &str) -> Self {
        self.names.push((tag, name.to_owned()));
        self
    }

    pub fn needing(self, library: &str) -> Self {
        self.naming(DT_NEEDED, library)
    }

    pub fn searching(self, runpath: &str) -> Self {
        self.naming(DT_RUNPATH, runpath)
    }

    pub fn importing(mut self, symbol: &str) -> Self {
        self.imports.push(symbol.to_owned());
        self
    }

    pub fn exporting(self, symbol: &str) -> Self {
        self.with_value(symbol, 0)
    }

    pub fn with_value(mut self, symbol: &str, value: u32) -> Self {
        self.exports.push((symbol.to_owned(), value));
        self
    }

    /// Puts the text into the read-only data.
    pub fn holding(mut self, text: &str) -> Self {
        self.strings.push(text.to_owned());
        self
    }

    pub fn scanned(&self) -> Elf {
        static WANTED: LazyLock<Wanted> = LazyLock::new(|| {
            let marks = CATALOG.marks();
            Wanted::new(&marks.strings, &marks.exports, marks.values).unwrap()
        });
        let elf = elf::parse(&self.bytes().as_slice(), &WANTED, None).unwrap();
        assert_eq!(elf.defect, None);
        elf
    }

    /// Addresses are offsets. The first page is read-only, and the tables follow it, where no string is looked for.
    fn bytes(&self) -> Vec<u8> {
        let mut file = vec![0; HEADERS];
        append_text(&mut file, LOADER);
        for text in &self.strings {
            append_text(&mut file, text);
        }
        assert!(file.len() <= PAGE);
        file.resize(PAGE, 0);
        let entries = self.append_tables(&mut file);
        let dynamic = file.len();
        for entry in entries {
            append_words(&mut file, &entry);
        }
        let mut segments = vec![
            segment(PT_LOAD, PF_R, 0..PAGE),
            segment(PT_LOAD, PF_R | PF_W, PAGE..file.len()),
            segment(PT_DYNAMIC, PF_R | PF_W, dynamic..file.len()),
            segment(PT_GNU_STACK, PF_R | PF_W, 0..0),
        ];
        if self.is_program {
            let name = HEADERS..HEADERS + LOADER.len() + 1;
            segments.push(segment(PT_INTERP, PF_R, name));
        }
        let headers = [file_header(segments.len()), segments.concat()].concat();
        file[..headers.len()].copy_from_slice(&headers);
        file
    }

    /// Returns the dynamic table that leads to them.
    fn append_tables(&self, file: &mut Vec<u8>) -> Vec<[u64; 2]> {
        const GLOBAL_OBJECT: u64 = 0x11 << 32;
        const IN_A_SECTION: u64 = 1 << 48;
        let mut names = vec![0];
        let mut symbols = vec![0; SYMBOL_SIZE];
        let mut relocations = Vec::new();
        for (import, index) in self.imports.iter().zip(1_u64..) {
            let name = append_text(&mut names, import);
            append_words(&mut symbols, &[name | GLOBAL_OBJECT, 0, 0]);
            append_words(&mut relocations, &[0, index << 32 | R_X86_64_GLOB_DAT, 0]);
        }
        for (export, value) in &self.exports {
            let name = append_text(&mut names, export);
            let address = append_words(file, &[u64::from(*value)]);
            let described = name | GLOBAL_OBJECT | IN_A_SECTION;
            append_words(&mut symbols, &[described, address, 4]);
        }
        let mut entries = Vec::new();
        for (tag, name) in &self.names {
            entries.push([*tag, append_text(&mut names, name)]);
        }
        if self.is_program {
            entries.push([DT_FLAGS_1, DF_1_PIE]);
        }
        // Of the hash table only the count of symbols is read.
        let count = (symbols.len() / SYMBOL_SIZE) as u64;
        entries.extend([
            [DT_HASH, append_words(file, &[count << 32])],
            [DT_SYMTAB, append(file, &symbols)],
            [DT_RELA, append(file, &relocations)],
            [DT_RELASZ, relocations.len() as u64],
            [DT_STRTAB, append(file, &names)],
            [DT_STRSZ, names.len() as u64],
            [DT_NULL, 0],
        ]);
        entries
    }
}

/// Returns where the bytes start.
fn append(file: &mut Vec<u8>, bytes: &[u8]) -> u64 {
    let offset = file.len() as u64;
    file.extend(bytes);
    offset
}

fn append_text(file: &mut Vec<u8>, text: &str) -> u64 {
    append(file, format!("{text}\0").as_bytes())
}

fn append_words(file: &mut Vec<u8>, words: &[u64]) -> u64 {
    let bytes: Vec<u8> = words.iter().flat_map(|word| word.to_le_bytes()).collect();
    append(file, &bytes)
}

/// Of a shared object for x86-64 without sections.
fn file_header(segments: usize) -> Vec<u8> {
    let mut header = b"\x7fELF\x02\x01\x01\0\0\0\0\0\0\0\0\0\x03\0\x3e\0\x01\0\0\0".to_vec();
    append_words(&mut header, &[0, 64, 0]);
    for half in [0, 0, 64, 56, segments as u16, 64, 0, 0] {
        header.extend(half.to_le_bytes());
    }
    header
}

fn segment(kind: u32, flags: u32, range: std::ops::Range<usize>) -> Vec<u8> {
    let start = range.start as u64;
    let size = range.len() as u64;
    let mut header = [kind.to_le_bytes(), flags.to_le_bytes()].concat();
    append_words(&mut header, &[start, start, start, size, size, 1 << 16]);
    header
}
