//! One function for each fuzz target. The linter has no library, so its modules are included by path.
#![allow(dead_code, unused_imports)]

#[path = "../../src/budget.rs"]
mod budget;
#[path = "../../src/catalog/calls.rs"]
mod calls;
#[path = "../../src/elf/mod.rs"]
mod elf;
#[path = "../../src/glob.rs"]
mod glob;
#[path = "../../src/gpu/mod.rs"]
mod gpu;
#[path = "../../src/inflate/mod.rs"]
mod inflate;
#[path = "../../src/model/ldcache.rs"]
mod ldcache;
#[path = "../../src/limits.rs"]
mod limits;
#[path = "../../src/paths.rs"]
mod paths;
#[path = "../../src/pipe.rs"]
mod pipe;
#[path = "../../src/python/mod.rs"]
mod python;
#[path = "../../src/text.rs"]
mod text;

#[path = "../../src/source"]
mod source {
    pub mod digest;
    pub mod reference;
    pub mod slice;
    pub mod tar;
}

use std::io::{self, BufRead, Read};
use std::sync::LazyLock;

pub fn elf(data: &[u8]) {
    static WANTED: LazyLock<elf::Wanted> =
        LazyLock::new(|| elf::Wanted::new(&["version ".into()], &["open".into()], vec!["release".into()]).unwrap());
    elf::plan(data, 3 * elf::SMALL);
    let file = elf::parse(&data, &WANTED, None).expect("damage is a defect, never an error");
    file.libc();
    for import in file.symbols.imports() {
        file.symbols.defines(&import);
    }
}

/// Serves both parsers: the corpus decides which magic numbers the input holds.
pub fn device_code(mut data: &[u8]) {
    let (mut found, range) = (gpu::Found::default(), 0..data.len() as u64);
    let Ok(()) = found.search(&mut data, range.clone());
    let code = gpu::assign(&found, &[gpu::Section { name: ".nv_fatbin".into(), range: range.clone(), alignment: 8 }]);
    assert!(code.iter().flat_map(|code| &code.units).all(|unit| unit.smallest.end <= range.end));
}

pub fn tar(data: &[u8]) {
    // Without right checksums, no changed header would be read.
    let mut data = data.to_vec();
    for block in data.chunks_exact_mut(512).filter(|block| block[257..].starts_with(b"ustar")) {
        let mut header = tar::Header::from_byte_slice(block).clone();
        header.set_cksum();
        block.copy_from_slice(header.as_bytes());
    }
    let mut data = &data[..];
    let mut reader = source::tar::Reader::new(&mut data as &mut (dyn BufRead + Send));
    while let Ok(Some(member)) = reader.next_member() {
        assert!(member.path.starts_with('/') && !paths::components(&member.path).any(|part| part == ".."));
        let wanted = member.size.min(1 << 16);
        match io::copy(&mut reader.by_ref().take(wanted), &mut io::sink()) {
            Ok(read) => assert_eq!(read, wanted),
            Err(_) => break,
        }
    }
}

/// The size of a chunk, and a stream: gzip if it starts so. zlib-rs must come to the same.
pub fn inflate(data: &[u8]) {
    use inflate::{Format, Inflate};
    let [size, stream @ ..] = data else { return };
    let format = if stream.starts_with(&[0x1f, 0x8b]) { Format::Gzip } else { Format::Deflate };
    let all = |reader: &mut dyn Read| {
        let mut bytes = Vec::new();
        reader.read_to_end(&mut bytes).ok().map(|_| bytes)
    };
    let size = 16 + 4 * usize::from(*size);
    let own = std::thread::scope(|scope| all(&mut Inflate::in_chunks(scope, stream, format, size).unwrap()));
    let (mut rest, mut theirs) = (stream, Some(Vec::new()));
    while let Some(mut bytes) = theirs.take() {
        let member = match format {
            Format::Gzip => all(&mut flate2::bufread::GzDecoder::new(&mut rest)),
            Format::Deflate => all(&mut flate2::bufread::DeflateDecoder::new(&mut rest)),
        };
        theirs = member.map(|mut member| {
            bytes.append(&mut member);
            bytes
        });
        if format == Format::Deflate || rest.iter().all(|byte| *byte == 0) {
            break;
        }
    }
    assert!(own == theirs, "{:?} bytes against {:?}", own.map(|own| own.len()), theirs.map(|own| own.len()));
}

pub fn ldcache(data: &[u8]) {
    if let Some(cache) = ldcache::LdCache::parse(data, elf::Arch::X86_64) {
        cache.get("libc.so.06");
    }
}

pub fn python(data: &[u8]) {
    let script = python::Script::new(data);
    let _ = script.module();
    script.with_first("import ctypes");
}

pub fn metadata(data: &[u8]) {
    let text = text::decode(data);
    python::Metadata::parse(&text);
    python::record_paths(&text).count();
    python::Platform::parse(&text);
    python::Version::parse(&text);
    for name in python::WheelName::parse(&text).into_iter().chain([python::WheelName::from_tags(text.lines())]) {
        let _ = (name.platform(), name.is_for_linux(), name.exact_python());
        name.oldest_python().map(|version| python::module_of_extension(&text, version));
    }
}

pub fn reference(data: &[u8]) {
    if let Ok(reference) = source::reference::Reference::parse(&text::decode(data)) {
        let _ = (reference.host(), reference.logins(), reference.namespaces(), reference.version());
    }
}

pub fn calls(data: &[u8]) {
    let _ = calls::CallStep::try_from(text::decode(data));
}

/// A pattern, a line break and a name.
pub fn glob(data: &[u8]) {
    let text = text::decode(data);
    assert_eq!(text::encode(&text), data, "names must keep their bytes");
    let (pattern, name) = text.split_once('\n').unwrap_or((&text, &text));
    let matches = glob::Glob::from(pattern).matches(name);
    assert!(pattern.contains(['*', '?', '[']) || matches == (pattern == name));
}
