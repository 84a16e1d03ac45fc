//! Python wheels.

use std::io::Write;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use sha2::{Digest, Sha256};

use super::Scratch;
use super::files::{Files, Node, mode};

#[derive(Clone)]
pub struct Wheel {
    pub name: String,
    pub version: String,
    pub tag: String,
    pub requires: Vec<String>,
    /// Further lines of METADATA.
    pub headers: Vec<String>,
    pub generator: &'static str,
    pub files: Files,
    /// Whether it is packed by a tool that drops the execute bits.
    pub loses_modes: bool,
}

impl Wheel {
    pub fn new(name: &str, files: Files) -> Self {
        let tag = "cp38-abi3-manylinux_2_34_x86_64".to_owned();
        Self {
            name: name.to_owned(),
            version: "1.0".to_owned(),
            tag,
            requires: Vec::new(),
            headers: Vec::new(),
            generator: "tests",
            files,
            loses_modes: false,
        }
    }

    pub fn requiring(mut self, requirement: &str) -> Self {
        self.requires.push(requirement.to_owned());
        self
    }

    pub fn file_name(&self) -> String {
        format!("{}-{}.whl", self.stem(), self.tag)
    }

    /// Writes the `.whl` file and returns its path.
    pub fn write(&self, scratch: &Scratch) -> String {
        scratch.file(&self.file_name(), &self.zip())
    }

    /// What an installer leaves in site-packages, for a wheel without a `.data` folder.
    pub fn installed(&self) -> Files {
        self.members().iter().fold(Files::new(), |files, member| {
            files.file(&member.name, &member.data)
        })
    }

    /// Written field by field, because the `zip` crate refuses to repeat a name.
    pub fn zip(&self) -> Vec<u8> {
        let mut members = self.members();
        members
            .iter_mut()
            .filter(|_| self.loses_modes)
            .for_each(|member| member.mode &= !0o111);
        let (mut body, mut directory) = (Vec::new(), Vec::new());
        for Member { name, mode, data } in &members {
            let mut encoder =
                flate2::write::DeflateEncoder::new(Vec::new(), flate2::Compression::fast());
            encoder.write_all(data).unwrap();
            let deflated = encoder.finish().unwrap();
            let mut crc = flate2::Crc::new();
            crc.update(data);
            // Version needed, flags, method, time, date; checksum and sizes; lengths of the name and the extra field.
            let shared = [
                shorts(&[20, 0, 8, 0, 0x21]),
                longs(&[crc.sum(), deflated.len() as u32, data.len() as u32]),
                shorts(&[name.len() as u16, 0]),
            ]
            .concat();
            let made_on_unix = shorts(&[0x0314]);
            let placement = [shorts(&[0, 0, 0]), longs(&[mode << 16, body.len() as u32])].concat();
            directory.extend(
                [
                    b"PK\x01\x02",
                    &made_on_unix[..],
                    &shared,
                    &placement,
                    name.as_bytes(),
                ]
                .concat(),
            );
            body.extend([b"PK\x03\x04", &shared[..], name.as_bytes(), &deflated].concat());
        }
        let count = members.len() as u16;
        let end = [
            shorts(&[0, 0, count, count]),
            longs(&[directory.len() as u32, body.len() as u32]),
            shorts(&[0]),
        ];
        [body, directory, b"PK\x05\x06".to_vec(), end.concat()].concat()
    }

    fn stem(&self) -> String {
        format!("{}-{}", self.name.replace('-', "_"), self.version)
    }

    fn members(&self) -> Vec<Member> {
        let info = format!("{}.dist-info", self.stem());
        let mut metadata = format!(
            "Metadata-Version: 2.3\nName: {}\nVersion: {}\n",
            self.name, self.version
        );
        metadata.extend(
            self.requires
                .iter()
                .map(|requirement| format!("Requires-Dist: {requirement}\n")),
        );
        metadata.extend(self.headers.iter().map(|line| format!("{line}\n")));
        let Self { generator, tag, .. } = self;
        let wheel = format!(
            "Wheel-Version: 1.0\nGenerator: {generator}\nRoot-Is-Purelib: false\nTag: {tag}\n"
        );
        let files = self
            .files
            .clone()
            .file(&format!("{info}/METADATA"), metadata)
            .file(&format!("{info}/WHEEL"), wheel);

        let mut members: Vec<_> = files.0.into_iter().map(Member::new).collect();
        let mut record = format!("{info}/RECORD,,\n");
        for Member { name, data, .. } in &members {
            record += &format!(
                "{name},sha256={},{}\n",
                URL_SAFE_NO_PAD.encode(Sha256::digest(data)),
                data.len()
            );
        }
        members.push(Member::new((
            format!("{info}/RECORD"),
            Node::File(record.as_bytes().into()),
        )));
        members
    }
}

/// Installs the wheels, in order, in a new site-packages folder and returns its path.
pub fn site_packages(wheels: &[Wheel], scratch: &Scratch) -> String {
    scratch.folder(
        "site-packages",
        &Files(
            wheels
                .iter()
                .flat_map(|wheel| wheel.installed().0)
                .collect(),
        ),
    )
}

struct Member {
    name: String,
    mode: u32,
    data: Vec<u8>,
}

impl Member {
    fn new((name, node): (String, Node)) -> Self {
        match node {
            Node::File(bytes) => Self {
                name,
                mode: 0o100_000 | mode(&bytes),
                data: bytes.to_vec(),
            },
            Node::Symlink(target) => Self {
                name,
                mode: 0o120_777,
                data: target.into_bytes(),
            },
            Node::Folder | Node::HardLink(_) => {
                panic!("{name}: a wheel holds only files and symlinks")
            }
        }
    }
}

fn shorts(values: &[u16]) -> Vec<u8> {
    values
        .iter()
        .flat_map(|value| value.to_le_bytes())
        .collect()
}

fn longs(values: &[u32]) -> Vec<u8> {
    values
        .iter()
        .flat_map(|value| value.to_le_bytes())
        .collect()
}
