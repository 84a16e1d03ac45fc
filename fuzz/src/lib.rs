//! One function for each fuzz target.

use std::io::{self, BufRead, Read};
use std::sync::LazyLock;

use layoutlint::fuzzing::{
    Arch, CallStep, FoundContainers, Framing, Glob, Inflate, Instruction, LdCache, Metadata,
    PlatformTag, Reference, SMALL, Script, Section, TarReader, Version, Wanted, WheelName, assign,
    components, decode, encode, follow_python, follow_shell, module_of_extension, parse_elf,
    plan_elf, record_paths,
};

pub fn elf(data: &[u8]) {
    static WANTED: LazyLock<Wanted> = LazyLock::new(|| {
        Wanted::new(
            &["version ".into()],
            &["open".into()],
            vec!["release".into()],
        )
        .unwrap()
    });
    plan_elf(data, 3 * SMALL);
    let file = parse_elf(&data, &WANTED, None).expect("damage is a defect, never an error");
    file.libc();
    for import in file.symbols.imports() {
        file.symbols.defines(&import);
    }
}

/// A byte that picks the architecture, and machine code.
pub fn code(data: &[u8]) {
    let [choice, code @ ..] = data else { return };
    // The start-up code passes what follows it as `main`.
    let (arch, start): (Arch, &[u8]) = if choice % 2 == 0 {
        (Arch::X86_64, b"\x48\x8d\x3d\x05\0\0\0\xe8\0\0\0\0")
    } else {
        (Arch::AARCH64, b"\x40\0\0\x10\x01\0\0\x94")
    };
    for at in 0..code.len() {
        // The addresses wrap around.
        let address = (at as u64).wrapping_sub(16);
        let Some(instruction) = Instruction::decode(arch, &code[at..], address) else {
            continue;
        };
        let length = instruction.next().wrapping_sub(address);
        assert!(length > 0 && length <= (code.len() - at) as u64);
        assert!(!instruction.text().is_empty());
        instruction.flow();
        instruction.features();
        instruction.encoding();
        instruction.moves();
        instruction.called_register();
        instruction.address_for(0, instruction.address_for(0, None));
    }
    elf(&program(arch, &[start, code].concat()));
}

/// A static program of one segment, which starts at the code.
fn program(arch: Arch, code: &[u8]) -> Vec<u8> {
    const BASE: u64 = 0x40_0000;
    const HEADERS: u64 = 64 + 56;
    let size = HEADERS + code.len() as u64;
    let mut file = b"\x7fELF\x02\x01\x01\0\0\0\0\0\0\0\0\0".to_vec();
    file.extend([2, arch.machine, 1, 0].map(u16::to_le_bytes).concat());
    file.extend([BASE + HEADERS, 64, 0].map(u64::to_le_bytes).concat());
    file.extend([0, 0, 64, 56, 1, 64, 0, 0].map(u16::to_le_bytes).concat());
    file.extend([1, 5].map(u32::to_le_bytes).concat());
    file.extend(
        [0, BASE, BASE, size, size, 4096]
            .map(u64::to_le_bytes)
            .concat(),
    );
    file.extend(code);
    file
}

/// Serves both parsers: the corpus decides which magic numbers the input holds.
pub fn device_code(mut data: &[u8]) {
    let mut found = FoundContainers::default();
    let range = 0..data.len() as u64;
    let Ok(()) = found.search(&mut data, range.clone());
    let code = assign(
        &found,
        &[Section {
            name: ".nv_fatbin".into(),
            range: range.clone(),
            alignment: 8,
        }],
    );
    assert!(
        code.iter()
            .flat_map(|code| &code.units)
            .all(|unit| unit.smallest.end <= range.end)
    );
}

pub fn tar(data: &[u8]) {
    // Without right checksums, no changed header would be read.
    let mut data = data.to_vec();
    for block in data
        .chunks_exact_mut(512)
        .filter(|block| block[257..].starts_with(b"ustar"))
    {
        let mut header = tar::Header::from_byte_slice(block).clone();
        header.set_cksum();
        block.copy_from_slice(header.as_bytes());
    }
    let mut data = &data[..];
    let mut reader = TarReader::new(&mut data as &mut (dyn BufRead + Send));
    while let Ok(Some(member)) = reader.next_member() {
        assert!(member.path.starts_with('/') && !components(&member.path).any(|part| part == ".."));
        let wanted = member.size.min(1 << 16);
        match io::copy(&mut reader.by_ref().take(wanted), &mut io::sink()) {
            Ok(read) => assert_eq!(read, wanted),
            Err(_) => break,
        }
    }
}

/// The size of a chunk, and a stream: gzip if it starts so. zlib-rs must come to the same.
pub fn inflate(data: &[u8]) {
    let [size, stream @ ..] = data else { return };
    let format = if stream.starts_with(&[0x1f, 0x8b]) {
        Framing::Gzip
    } else {
        Framing::Deflate
    };
    let size = 16 + 4 * usize::from(*size);
    let ours = std::thread::scope(|scope| {
        read_all(Inflate::in_chunks(scope, stream, format, size).unwrap())
    });
    let theirs = inflate_with_zlib(stream, format);
    assert!(
        ours == theirs,
        "{:?} bytes against {:?}",
        ours.map(|bytes| bytes.len()),
        theirs.map(|bytes| bytes.len())
    );
}

fn read_all(mut reader: impl Read) -> Option<Vec<u8>> {
    let mut bytes = Vec::new();
    reader.read_to_end(&mut bytes).ok()?;
    Some(bytes)
}

/// A gzip stream may have several members, and zeros after the last.
fn inflate_with_zlib(mut stream: &[u8], format: Framing) -> Option<Vec<u8>> {
    if format == Framing::Deflate {
        return read_all(flate2::bufread::DeflateDecoder::new(stream));
    }
    let mut bytes = Vec::new();
    loop {
        bytes.extend(read_all(flate2::bufread::GzDecoder::new(&mut stream))?);
        if stream.iter().all(|byte| *byte == 0) {
            return Some(bytes);
        }
    }
}

pub fn ldcache(data: &[u8]) {
    if let Some(cache) = LdCache::parse(data, Arch::X86_64) {
        cache.get("libc.so.06");
    }
}

pub fn python(data: &[u8]) {
    let script = Script::new(data);
    let _ = script.module();
    script.with_first("import ctypes");
}

pub fn imports(data: &[u8]) {
    follow_python(data).expect("the built-in catalog is sound");
}

pub fn shell(data: &[u8]) {
    follow_shell(data).expect("the built-in catalog is sound");
}

pub fn metadata(data: &[u8]) {
    let text = decode(data);
    Metadata::parse(&text);
    record_paths(&text).count();
    PlatformTag::parse(&text);
    Version::parse(&text);
    for name in WheelName::parse(&text)
        .into_iter()
        .chain([WheelName::from_tags(text.lines())])
    {
        let _ = (name.platform(), name.is_for_linux(), name.exact_python());
        if let Some(version) = name.oldest_python() {
            module_of_extension(&text, version);
        }
    }
}

pub fn reference(data: &[u8]) {
    if let Ok(reference) = Reference::parse(&decode(data)) {
        let _ = (
            reference.host(),
            reference.logins(),
            reference.namespaces(),
            reference.version(),
        );
    }
}

pub fn calls(data: &[u8]) {
    let _ = CallStep::try_from(decode(data));
}

/// A pattern, a line break and a name.
pub fn glob(data: &[u8]) {
    let text = decode(data);
    assert_eq!(encode(&text), data, "names must keep their bytes");
    let (pattern, name) = text.split_once('\n').unwrap_or((&text, &text));
    let matches = Glob::from(pattern).matches(name);
    assert!(pattern.contains(['*', '?', '[']) || matches == (pattern == name));
}
