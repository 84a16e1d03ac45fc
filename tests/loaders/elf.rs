//! Writes an `Object` as a runnable ELF file.
//!
//! A linker would cost several processes a file and refuses some of what the test wants, such as RPATH beside RUNPATH.
//! File offsets equal addresses.

use crate::object::{Binding, Import, Machine, Object};
use crate::symbols::{Strings, Tables};

/// Concatenates integers in little-endian order.
macro_rules! le {
    ($($value:expr),* $(,)?) => { [$(&$value.to_le_bytes()[..]),*].concat() };
}
pub(crate) use le;

const TABLES: u64 = 0x300;
const TEXT: u64 = 0x2000;
const OPEN_PLUGIN: u64 = TEXT;
/// Every exported function is this one `ret`.
pub const FUNCTION: u64 = TEXT + 0x10;
const START: u64 = TEXT + 0x20;
const CALL_IMPORTS: u64 = TEXT + 0x30;
const PLT: u64 = TEXT + 0x200;
const DATA: u64 = 0x3000;
/// Every exported variable is this one word.
pub const VARIABLE: u64 = DATA;
const GOT: u64 = DATA + 0x10;
const TLS_SLOT: u64 = DATA + 0xf0;
const PLT_GOT: u64 = DATA + 0x100;
const DYNAMIC: u64 = DATA + 0x200;

// Section numbers, which follow from the order in which `write` adds them.
const DYNSTR_SECTION: u32 = 1;
const DYNSYM_SECTION: u32 = 2;
pub const TEXT_SECTION: u16 = 3;
pub const DATA_SECTION: u16 = 4;

/// The function of `oracle.c` that a program's entry point hands over to.
pub const ORACLE_START: &str = "oracle_start";

/// The word that receives the import with this index, unless it is called through the PLT.
pub fn slot(import: usize) -> u64 {
    GOT + 8 * import as u64
}

pub fn write(object: &Object) -> Vec<u8> {
    let mut strings = Strings::new();
    let tables = Tables::new(object, &mut strings);
    let mut dynamic = names_and_flags(object, &mut strings);
    let calls: Vec<&Import> = object
        .imports
        .iter()
        .filter(|import| import.binding == Binding::Call)
        .collect();
    let (eager, lazy) = relocations(object, &tables);
    let text = if object.machine == Machine::X86_64 {
        code(&calls)
    } else {
        aarch64_code(&calls)
    };

    let mut file = File::new();
    let dynstr = file.table(".dynstr", 3, &strings.bytes, (0, 0, 0));
    let dynsym = file.table(".dynsym", 11, &tables.symbols, (DYNSTR_SECTION, 1, 24));
    file.section(".text", 1, 6, TEXT, &text, (0, 0, 0));
    file.section(
        ".data",
        1,
        3,
        DATA,
        &data(object.machine, calls.len()),
        (0, 0, 0),
    );
    dynamic.extend([
        (5, dynstr),
        (10, strings.bytes.len() as u64),
        (6, dynsym),
        (11, 24),
    ]); // STRTAB STRSZ SYMTAB SYMENT
    dynamic.push(if object.sysv_hash {
        (
            4,
            file.table(".hash", 5, &tables.hash, (DYNSYM_SECTION, 0, 4)),
        )
    } else {
        (
            0x6fff_fef5,
            file.table(
                ".gnu.hash",
                0x6fff_fff6,
                &tables.hash,
                (DYNSYM_SECTION, 0, 0),
            ),
        )
    });
    if tables.definition_count + tables.need_count > 0 {
        dynamic.push((
            0x6fff_fff0,
            file.table(
                ".gnu.version",
                0x6fff_ffff,
                &tables.versym,
                (DYNSYM_SECTION, 0, 2),
            ),
        ));
    }
    for (name, kind, tag, bytes, count) in [
        (
            ".gnu.version_d",
            0x6fff_fffd,
            0x6fff_fffc,
            &tables.definitions,
            tables.definition_count,
        ),
        (
            ".gnu.version_r",
            0x6fff_fffe,
            0x6fff_fffe,
            &tables.needs,
            tables.need_count,
        ),
    ] {
        if count > 0 {
            dynamic.extend([
                (
                    tag,
                    file.table(name, kind, bytes, (DYNSTR_SECTION, count, 0)),
                ),
                (tag + 1, count.into()),
            ]);
        }
    }
    if !eager.is_empty() {
        let address = file.table(".rela.dyn", 4, &eager, (DYNSYM_SECTION, 0, 24));
        dynamic.extend([(7, address), (8, eager.len() as u64), (9, 24)]); // RELA RELASZ RELAENT
    }
    if !lazy.is_empty() {
        let address = file.table(".rela.plt", 4, &lazy, (DYNSYM_SECTION, 0, 24));
        dynamic.extend([(23, address), (2, lazy.len() as u64), (20, 7), (3, PLT_GOT)]); // JMPREL PLTRELSZ PLTREL PLTGOT
    }
    if !object.rodata.is_empty() {
        file.table(".rodata", 1, &object.rodata, (0, 0, 0));
    }
    dynamic.push((0, 0));
    let dynamic: Vec<u8> = dynamic
        .iter()
        .flat_map(|(tag, value)| le![tag, value])
        .collect();
    file.section(".dynamic", 6, 3, DYNAMIC, &dynamic, (DYNSTR_SECTION, 0, 16));

    let mut notes = Vec::new();
    for (name, bytes) in note_sections(object) {
        notes.push(segment(
            4,
            4,
            file.table(name, 7, &bytes, (0, 0, 0)),
            bytes.len(),
            4,
        )); // PT_NOTE
    }
    let interpreter = object.interpreter.as_ref().map(|path| {
        let bytes = format!("{path}\0").into_bytes();
        segment(
            3,
            4,
            file.table(".interp", 1, &bytes, (0, 0, 0)),
            bytes.len(),
            1,
        ) // PT_INTERP
    });
    let mut segments = vec![
        segment(1, 4, 0, file.next_table as usize, 0x1_0000), // PT_LOAD
        segment(1, 5, TEXT, text.len(), 0x1_0000),
        segment(
            1,
            6,
            DATA,
            (DYNAMIC - DATA) as usize + dynamic.len(),
            0x1_0000,
        ),
        segment(2, 6, DYNAMIC, dynamic.len(), 8), // PT_DYNAMIC
        segment(0x6474_e551, 6, 0, 0, 16),        // PT_GNU_STACK
    ];
    segments.extend(notes);
    segments.extend(
        object
            .tls
            .map(|tls| le![7u32, 4u32, DATA, DATA, DATA, 0u64, tls.size, tls.align]),
    ); // PT_TLS
    if let Some(interpreter) = interpreter {
        let headers = segment(6, 4, 64, 56 * (segments.len() + 2), 8); // PT_PHDR
        segments.splice(0..0, [headers, interpreter]);
    }
    file.finish(object, &segments)
}

/// An empty i386 library.
pub fn write_32_bit() -> Vec<u8> {
    let mut bytes = b"\x7fELF\x01\x01\x01\0\0\0\0\0\0\0\0\0".to_vec();
    bytes.extend(le![
        3u16, 3u16, 1u32, 0u32, 52u32, 0u32, 0u32, 52u16, 32u16, 2u16, 40u16, 0u16, 0u16
    ]);
    bytes.extend(le![
        1u32, 0u32, 0u32, 0u32, 0x400u32, 0x400u32, 6u32, 0x1000u32
    ]); // PT_LOAD
    bytes.extend(le![2u32, 116u32, 116u32, 116u32, 40u32, 40u32, 6u32, 4u32]); // PT_DYNAMIC
    bytes.extend(le![
        5u32, 0x200u32, 10u32, 1u32, 6u32, 0x210u32, 11u32, 16u32
    ]); // STRTAB STRSZ SYMTAB SYMENT
    bytes.resize(0x400, 0);
    bytes
}

fn names_and_flags(object: &Object, strings: &mut Strings) -> Vec<(u64, u64)> {
    let needed = object.needed.iter().map(|name| (1, name));
    let others = [
        (14, &object.soname),
        (15, &object.rpath),
        (29, &object.runpath),
    ];
    let others = others
        .into_iter()
        .filter_map(|(tag, value)| Some((tag, value.as_ref()?)));
    let mut dynamic: Vec<_> = needed
        .chain(others)
        .map(|(tag, text)| (tag, strings.add(text).into()))
        .collect();
    let flags = [
        (object.bind_now, 0x1),
        (object.no_dlopen, 0x40),
        (object.no_default_folders, 0x800),
        (object.interpreter.is_some(), 0x800_0000),
    ];
    let flags: u64 = flags
        .iter()
        .filter(|(set, _)| *set)
        .map(|(_, bit)| bit)
        .sum();
    if flags != 0 {
        dynamic.push((0x6fff_fffb, flags)); // FLAGS_1
    }
    dynamic
}

/// The contents of `.rela.dyn` and `.rela.plt`.
fn relocations(object: &Object, tables: &Tables) -> (Vec<u8>, Vec<u8>) {
    let copy: u32 = if object.machine == Machine::X86_64 {
        5
    } else {
        1024
    };
    let (glob_dat, jump_slot) = (copy + 1, copy + 2);
    let (mut eager, mut lazy) = (Vec::new(), Vec::new());
    for (index, (import, symbol)) in object
        .imports
        .iter()
        .zip(&tables.import_symbols)
        .enumerate()
    {
        match import.binding {
            Binding::Call => lazy.extend(le![plt_slot(lazy.len() / 24), jump_slot, symbol, 0u64]),
            Binding::Copy => eager.extend(le![slot(index), copy, symbol, 0u64]),
            Binding::Data | Binding::Weak => eager.extend(le![slot(index), glob_dat, symbol, 0u64]),
        }
    }
    if let Some(tls) = object.tls {
        let kinds: [u32; 2] = if object.machine == Machine::X86_64 {
            [18, 36]
        } else {
            [1030, 1031]
        };
        eager.extend(le![
            TLS_SLOT,
            kinds[usize::from(tls.is_descriptor)],
            0u32,
            0u64
        ]);
    }
    (eager, lazy)
}

fn plt_entry(call: usize) -> u64 {
    PLT + 16 * (call as u64 + 1)
}

fn plt_slot(call: usize) -> u64 {
    PLT_GOT + 8 * (call as u64 + 3)
}

/// Until it is bound, each PLT slot points at the second instruction of its entry, or on aarch64 at the first entry.
fn data(machine: Machine, calls: usize) -> Vec<u8> {
    let mut bytes = vec![0; (PLT_GOT - DATA) as usize];
    bytes.extend(le![DYNAMIC, 0u64, 0u64]);
    bytes.extend((0..calls).flat_map(|call| {
        le![if machine == Machine::X86_64 {
            plt_entry(call) + 6
        } else {
            PLT
        }]
    }));
    bytes
}

fn code(calls: &[&Import]) -> Vec<u8> {
    const CALL: &[u8] = &[0xe8];
    const JUMP: &[u8] = &[0xe9];
    const JUMP_THROUGH: &[u8] = &[0xff, 0x25];
    const PUSH_FROM: &[u8] = &[0xff, 0x35];
    const ALIGN_STACK: &[u8] = &[0x50]; // push rax
    const RETURN: &[u8] = &[0x59, 0xc3]; // pop rcx; ret

    let entry = |name| {
        calls
            .iter()
            .position(|import| import.name == name)
            .map(plt_entry)
    };
    let mut code = Code(Vec::new());
    // A real call, not a jump: glibc finds the requester from dlopen's return address.
    if let Some(dlopen) = entry("dlopen") {
        code.at(OPEN_PLUGIN)
            .put(ALIGN_STACK)
            .relative(CALL, dlopen)
            .put(RETURN);
    }
    code.at(FUNCTION).put(&[0xc3]);
    if let Some(start) = entry(ORACLE_START) {
        code.at(START)
            .put(&[0x48, 0x89, 0xe7])
            .relative(CALL, start); // mov rdi, rsp
    }
    code.at(CALL_IMPORTS).put(ALIGN_STACK);
    for (call, import) in calls.iter().enumerate() {
        if import.name != "dlopen" && import.name != ORACLE_START {
            code.relative(CALL, plt_entry(call));
        }
    }
    code.put(RETURN);
    code.at(PLT)
        .relative(PUSH_FROM, PLT_GOT + 8)
        .relative(JUMP_THROUGH, PLT_GOT + 16);
    for call in 0..calls.len() {
        let push_number = le![0x68u8, call as u32];
        code.at(plt_entry(call))
            .relative(JUMP_THROUGH, plt_slot(call))
            .put(&push_number)
            .relative(JUMP, PLT);
    }
    code.0
}

fn aarch64_code(calls: &[&Import]) -> Vec<u8> {
    let (enter, leave) = (le![0xa9bf_7bfdu32], le![0xa8c1_7bfdu32, 0xd65f_03c0u32]); // stp x29, x30; ldp x29, x30; ret
    let entry = |name| {
        calls
            .iter()
            .position(|import| import.name == name)
            .map(plt_entry)
    };
    let mut code = Code(Vec::new());
    if let Some(dlopen) = entry("dlopen") {
        code.at(OPEN_PLUGIN).put(&enter).branch(dlopen).put(&leave);
    }
    code.at(FUNCTION).put(&leave[4..]);
    if let Some(start) = entry(ORACLE_START) {
        code.at(START).put(&le![0x9100_03e0u32]).branch(start); // mov x0, sp
    }
    code.at(CALL_IMPORTS).put(&enter);
    for (call, _) in calls
        .iter()
        .enumerate()
        .filter(|(_, import)| import.name != "dlopen" && import.name != ORACLE_START)
    {
        code.branch(plt_entry(call));
    }
    code.put(&leave)
        .at(PLT)
        .put(&le![0xa9bf_7bf0u32])
        .jump_through(PLT_GOT + 16); // stp x16, x30
    for call in 0..calls.len() {
        code.at(plt_entry(call)).jump_through(plt_slot(call));
    }
    code.0
}

struct Code(Vec<u8>);

impl Code {
    fn words_to(&self, target: u64) -> u32 {
        ((target - TEXT - self.0.len() as u64) / 4) as u32
    }

    /// aarch64's `bl`, forwards.
    fn branch(&mut self, target: u64) -> &mut Self {
        self.put(&le![0x9400_0000 | self.words_to(target)])
    }

    /// `adr x16, slot; ldr x17, [x16]; br x17`
    fn jump_through(&mut self, slot: u64) -> &mut Self {
        self.put(&le![
            0x1000_0010 | self.words_to(slot) << 5,
            0xf940_0211u32,
            0xd61f_0220u32
        ])
    }

    fn at(&mut self, address: u64) -> &mut Self {
        let offset = (address - TEXT) as usize;
        assert!(self.0.len() <= offset, "code overruns {address:#x}");
        self.0.resize(offset, 0xcc);
        self
    }

    fn put(&mut self, bytes: &[u8]) -> &mut Self {
        self.0.extend(bytes);
        self
    }

    fn relative(&mut self, opcode: &[u8], target: u64) -> &mut Self {
        let next = TEXT + (self.0.len() + opcode.len() + 4) as u64;
        self.put(opcode).put(&le![target.wrapping_sub(next) as u32])
    }
}

/// The note that tells `oracle.c` where this object's routines are, and the declaration of its plugins.
fn note_sections(object: &Object) -> Vec<(&'static str, Vec<u8>)> {
    let note = |owner: &[u8; 4], kind: u32, body: &[u8]| {
        let mut bytes = [&le![4u32, body.len() as u32, kind][..], owner, body].concat();
        bytes.resize(bytes.len().next_multiple_of(4), 0);
        bytes
    };
    let mut sections = vec![(
        ".note.oracle",
        note(b"ORA\0", 1, &le![OPEN_PLUGIN as u32, CALL_IMPORTS as u32]),
    )];
    if !object.plugins.is_empty() {
        let plugins = object
            .plugins
            .iter()
            .map(|names| serde_json::json!({"soname": names, "priority": "required"}));
        let json = format!("{}\0", plugins.collect::<serde_json::Value>());
        sections.push((".note.dlopen", note(b"FDO\0", 0x407c_0c0a, json.as_bytes())));
    }
    sections
}

fn segment(kind: u32, flags: u32, address: u64, size: usize, align: u64) -> Vec<u8> {
    le![
        kind,
        flags,
        address,
        address,
        address,
        size as u64,
        size as u64,
        align
    ]
}

/// A section header's `sh_link`, `sh_info` and `sh_entsize`.
type Links = (u32, u32, u64);

struct File {
    bytes: Vec<u8>,
    next_table: u64,
    headers: Vec<u8>,
    names: Strings,
}

impl File {
    fn new() -> Self {
        Self {
            bytes: Vec::new(),
            next_table: TABLES,
            headers: vec![0; 64],
            names: Strings::new(),
        }
    }

    /// Adds a section to the read-only segment and returns its address.
    fn table(&mut self, name: &str, kind: u32, bytes: &[u8], links: Links) -> u64 {
        let address = self.next_table;
        self.next_table = (address + bytes.len() as u64).next_multiple_of(8);
        assert!(self.next_table <= TEXT, "{name} overruns the code");
        self.section(name, kind, 2, address, bytes, links);
        address
    }

    fn section(
        &mut self,
        name: &str,
        kind: u32,
        flags: u64,
        offset: u64,
        bytes: &[u8],
        (link, info, entry): Links,
    ) {
        let address = if flags == 0 { 0 } else { offset };
        let name = self.names.add(name);
        self.headers.extend(le![
            name,
            kind,
            flags,
            address,
            offset,
            bytes.len() as u64,
            link,
            info,
            4u64,
            entry
        ]);
        let end = offset as usize + bytes.len();
        self.bytes.resize(self.bytes.len().max(end), 0);
        self.bytes[offset as usize..end].copy_from_slice(bytes);
    }

    fn finish(mut self, object: &Object, segments: &[Vec<u8>]) -> Vec<u8> {
        self.names.add(".shstrtab");
        self.section(
            ".shstrtab",
            3,
            0,
            self.bytes.len() as u64,
            &self.names.bytes.clone(),
            (0, 0, 0),
        );
        self.bytes.resize(self.bytes.len().next_multiple_of(8), 0);

        let machine: u16 = if object.machine == Machine::X86_64 {
            62
        } else {
            183
        };
        let entry = if object.interpreter.is_some() {
            START
        } else {
            0
        };
        let sections = (self.headers.len() / 64) as u16;
        let mut header = b"\x7fELF\x02\x01\x01\0\0\0\0\0\0\0\0\0".to_vec();
        header.extend(le![
            3u16,
            machine,
            1u32,
            entry,
            64u64,
            self.bytes.len() as u64,
            0u32
        ]);
        header.extend(le![
            64u16,
            56u16,
            segments.len() as u16,
            64u16,
            sections,
            sections - 1
        ]);
        header.extend(segments.concat());
        assert!(header.len() as u64 <= TABLES, "too many segments");
        self.bytes[..header.len()].copy_from_slice(&header);
        [self.bytes, self.headers].concat()
    }
}
