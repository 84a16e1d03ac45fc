use std::io::Write;

use super::*;

const SASS: u16 = 2;
const PTX: u16 = 1;

fn entry(kind: u16, capability: u32, version: [u16; 2], flags: u64, payload: &[u8]) -> Vec<u8> {
    let mut header = vec![0; 64];
    let mut put = |at: usize, bytes: &[u8]| header[at..at + bytes.len()].copy_from_slice(bytes);
    put(0, &kind.to_le_bytes());
    put(4, &64u32.to_le_bytes());
    put(8, &(payload.len() as u64).to_le_bytes());
    put(
        24,
        &[version[1].to_le_bytes(), version[0].to_le_bytes()].concat(),
    );
    put(28, &capability.to_le_bytes());
    put(40, &(flags | 0x11).to_le_bytes());
    [header, payload.to_vec()].concat()
}

fn sass(capability: u32) -> Vec<u8> {
    entry(SASS, capability, [1, 7], 0, b"\x7fELF .text.kernel")
}

fn fatbin(entries: &[Vec<u8>]) -> Vec<u8> {
    let body = entries.concat();
    [fatbin::MAGIC, &(body.len() as u64).to_le_bytes(), &body].concat()
}

fn bundle(ids: &[&str]) -> Vec<u8> {
    let mut bytes = [offload::PLAIN, &(ids.len() as u64).to_le_bytes()].concat();
    for id in ids {
        bytes.extend([1024, 8, id.len() as u64].map(u64::to_le_bytes).concat());
        bytes.extend(id.as_bytes());
    }
    bytes.resize(1032, 0);
    bytes
}

/// Lays the sections out one after the other.
fn read(parts: &[(&str, &[u8])]) -> Option<DeviceCode> {
    let mut file = Vec::new();
    let mut sections = Vec::new();
    let mut found = FoundContainers::default();
    for (name, bytes) in parts {
        let start = file.len() as u64;
        file.extend_from_slice(bytes);
        sections.push(Section {
            name: (*name).to_owned(),
            range: start..file.len() as u64,
            alignment: 8,
        });
    }
    found.search(&mut &file[..], 0..file.len() as u64).unwrap();
    assign(&found, &sections)
}

fn names(code: &DeviceCode) -> Vec<String> {
    code.images().map(ToString::to_string).collect()
}

#[test]
fn entries_keep_their_suffix_isa_and_compression_and_lto_is_passed_over() {
    let entries = [
        entry(SASS, 90, [1, 7], 0x10_0000, b"code"),
        entry(PTX, 120, [8, 8], 0x20_8000, b"text"),
        entry(8, 80, [1, 0], 0, b"bitcode"),
    ];
    let code = read(&[(".nv_fatbin", &fatbin(&entries))]).unwrap();
    assert_eq!(names(&code), ["sm_90a", "compute_120f"]);
    assert!(matches!(
        code.units[0].images[1],
        CodeImage::Ptx {
            isa: [8, 8],
            zstd: true,
            ..
        }
    ));
}

#[test]
fn equal_fat_binaries_are_counted_and_each_section_gives_its_placement() {
    let one = fatbin(&[sass(80)]);
    let filler = vec![b'x'; 300_000];
    let data = [&filler[..], &fatbin(&[sass(75)]), &filler].concat();
    let code = read(&[
        (".nv_fatbin", &one.repeat(3)),
        ("__nv_relfatbin", &one),
        (".rodata", &data),
    ])
    .unwrap();
    let units: Vec<_> = code
        .units
        .iter()
        .map(|unit| (unit.placement, unit.count))
        .collect();
    assert_eq!(
        units,
        [
            (Embedding::Registered, 3),
            (Embedding::Relocatable, 1),
            (Embedding::Data, 1)
        ]
    );
}

#[test]
fn a_link_stub_and_a_stray_magic_number_are_no_code() {
    let stub = fatbin(&[entry(SASS, 52, [1, 7], 0, b"\x7fELF .symtab")]);
    let constants = [
        fatbin::MAGIC,
        &[7; 80],
        offload::PLAIN,
        &[0; 80],
        b"CCOB\x02\x00",
    ]
    .concat();
    assert_eq!(
        read(&[(".nv_fatbin", &stub), (".rodata", &constants)]),
        None
    );
}

#[test]
fn what_cannot_be_read_is_never_empty() {
    let whole = fatbin(&[sass(80), sass(90)]);
    assert!(
        read(&[(".nv_fatbin", &whole[..whole.len() - 1])])
            .unwrap()
            .unread
            .unwrap()
            .contains("damaged")
    );
    assert!(
        read(&[(".hipFatBinSegment", &[0; 24])])
            .unwrap()
            .unread
            .unwrap()
            .contains(".kpack")
    );
}

#[test]
fn bundles_are_read_plain_and_in_both_compressed_forms() {
    let ids = [
        "host-x86_64-unknown-linux-gnu-",
        "hipv4-amdgcn-amd-amdhsa--gfx90a:xnack-",
        "hip-spirv64-amd-amdhsa--amdgcnspirv",
    ];
    let plain = bundle(&ids);
    let mut zlib = flate2::write::ZlibEncoder::new(Vec::new(), flate2::Compression::fast());
    zlib.write_all(&plain).unwrap();
    let zlib = zlib.finish().unwrap();
    let zstd = zstd::encode_all(&plain[..], 3).unwrap();
    let second = [
        &b"CCOB\x02\0\0\0"[..],
        &(zlib.len() as u32 + 24).to_le_bytes(),
        &[0; 12],
        &zlib,
    ]
    .concat();
    let third = [
        &b"CCOB\x03\0\x01\0"[..],
        &(zstd.len() as u64 + 32).to_le_bytes(),
        &[0; 16],
        &zstd,
    ]
    .concat();
    for bytes in [plain, second, third] {
        let code = read(&[(".hip_fatbin", &bytes)]).unwrap();
        assert_eq!(
            (names(&code), code.unread),
            (
                vec!["gfx90a:xnack-".to_owned(), "amdgcnspirv".to_owned()],
                None
            )
        );
    }
}
