//! Compiles a described ELF file with `cc`.

use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::path::Path;
use std::sync::{Arc, LazyLock, Mutex, OnceLock};

use serde::Deserialize;

use super::host;

pub type Bytes = Arc<[u8]>;

/// The contents of one binary. `fixtures/README.md` describes the fields.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Elf {
    pub soname: Option<String>,
    pub release: Option<String>,
    pub needed: Vec<String>,
    pub rpath: Option<String>,
    pub runpath: Option<String>,
    pub defines: Vec<String>,
    pub uses: BTreeMap<String, Vec<String>>,
    pub dlopen: Vec<Vec<String>>,
    pub dlopen_note: Option<String>,
    pub device_code: Vec<String>,
    pub source: String,
    pub flags: Vec<String>,
    pub machine: Option<u16>,
    pub truncate: Option<usize>,
}

#[derive(Clone, Copy, Debug)]
enum Kind<'a> {
    Program,
    Library(&'a str),
    Module(&'a str),
}

impl Elf {
    pub fn needing(names: &[&str]) -> Self {
        Self {
            needed: names.iter().map(|&name| name.to_owned()).collect(),
            ..Self::default()
        }
    }

    pub fn runpath(self, path: &str) -> Self {
        Self {
            runpath: Some(path.to_owned()),
            ..self
        }
    }

    pub fn program(&self) -> Bytes {
        self.build(Kind::Program)
    }

    /// A shared library whose SONAME is `name`, unless the description sets one.
    pub fn library(&self, name: &str) -> Bytes {
        self.build(Kind::Library(self.soname.as_deref().unwrap_or(name)))
    }

    /// A Python extension module that imports as `name`.
    pub fn module(&self, name: &str) -> Bytes {
        self.build(Kind::Module(name))
    }

    /// Twins and tests share most of their files, so each description is compiled once.
    fn build(&self, kind: Kind) -> Bytes {
        static BUILT: LazyLock<Mutex<HashMap<String, Arc<OnceLock<Bytes>>>>> =
            LazyLock::new(Mutex::default);
        let slot = BUILT
            .lock()
            .unwrap()
            .entry(format!("{kind:?} {self:?}"))
            .or_default()
            .clone();
        slot.get_or_init(|| self.damage(self.compile(kind)).into())
            .clone()
    }

    fn compile(&self, kind: Kind) -> Vec<u8> {
        let work = tempfile::tempdir().unwrap();
        let work = work.path();
        fs::write(
            work.join("unit.c"),
            self.c_text(kind) + &self.fat_binaries(),
        )
        .unwrap();
        let mut cc = host::command("cc");
        cc.current_dir(work).args([
            "-O1",
            "-fPIC",
            "-pipe",
            "-o",
            "out",
            "unit.c",
            "-Wl,--no-as-needed",
        ]);
        match kind {
            Kind::Program => cc.arg("-pie"),
            Kind::Library(soname) => cc.arg("-shared").arg(format!("-Wl,-soname={soname}")),
            Kind::Module(_) => cc.arg("-shared"),
        };
        cc.args(self.write_providers(work));
        for (tags, path) in [("disable", &self.rpath), ("enable", &self.runpath)] {
            cc.args(
                path.iter()
                    .map(|path| format!("-Wl,--{tags}-new-dtags,-rpath={path}")),
            );
        }
        if let Some(script) = self.version_script() {
            fs::write(work.join("unit.map"), script).unwrap();
            cc.arg("-Wl,--version-script=unit.map");
        }
        host::succeed(cc.args(&self.flags));
        fs::read(work.join("out")).unwrap()
    }

    /// NVIDIA's headers around a few bytes each. PTX is of ISA 8.8.
    fn fat_binaries(&self) -> String {
        let entry = |name: &str| {
            let (kind, capability) = name.split_once('_').unwrap();
            let (kind, version) = if kind == "sm" {
                (2, "7, 1")
            } else {
                (1, "8, 8")
            };
            format!(
                ".short {kind}, 257; .long 64; .quad 8, 0; .short {version}; .long {capability}; .quad 0, 17, 0, 0, 0;"
            )
        };
        let one = |images: &String| {
            let entries: Vec<String> = images.split(' ').map(entry).collect();
            let header = format!(
                ".long 0xba55ed50; .short 1, 16; .quad {};",
                entries.len() * 72
            );
            format!(
                "\n__asm__(\".pushsection .nv_fatbin, \\\"a\\\"; {header} {} .popsection\");",
                entries.concat()
            )
        };
        self.device_code.iter().map(one).collect()
    }

    /// Link-time stand-ins for the needed libraries: they leave DT_NEEDED entries and version needs behind.
    fn write_providers(&self, work: &Path) -> Vec<String> {
        let names = self
            .needed
            .iter()
            .chain(self.uses.keys().filter(|name| !self.needed.contains(name)));
        let write = |(index, name): (usize, &String)| {
            let provider = Self {
                defines: self.uses.get(name).cloned().unwrap_or_default(),
                ..Self::default()
            };
            let file = format!("provider{index}.so");
            fs::write(work.join(&file), provider.library(name)).unwrap();
            file
        };
        names.enumerate().map(write).collect()
    }

    fn version_script(&self) -> Option<String> {
        let mut nodes = BTreeMap::<&str, Vec<&str>>::new();
        for (symbol, version) in self
            .defines
            .iter()
            .filter_map(|symbol| symbol.split_once('@'))
        {
            nodes.entry(version).or_default().push(symbol);
        }
        let lines: Vec<_> = nodes
            .iter()
            .map(|(node, symbols)| format!("{node} {{ {}; }};", symbols.join("; ")))
            .collect();
        (!lines.is_empty()).then(|| lines.join("\n"))
    }

    fn c_text(&self, kind: Kind) -> String {
        let mut text = String::from(PRELUDE);
        let mut on_load = String::new();
        for symbol in &self.defines {
            text += &format!("void {}(void) {{}}\n", unversioned(symbol));
        }
        for symbol in self
            .uses
            .values()
            .flatten()
            .map(|symbol| unversioned(symbol))
        {
            text += &format!("extern void {symbol}(void);\n");
            on_load += &format!("{symbol}();\n");
        }
        for group in &self.dlopen {
            let tries: Vec<_> = group
                .iter()
                .map(|name| format!("dlopen({name:?}, RTLD_NOW)"))
                .collect();
            on_load += &format!("OR_DIE({});\n", tries.join(" || "));
        }
        text += &format!("ON_LOAD(described) {{\n{on_load}}}\n");
        if let Some(release) = &self.release {
            text += &format!("__attribute__((used)) static const char release[] = {release:?};\n");
        }
        if let Some(json) = &self.dlopen_note {
            text += &dlopen_note(json.trim());
        }
        text += &self.source;
        match kind {
            Kind::Program => text + "\nint main(void) { return 0; }\n",
            Kind::Library(_) => text + "\n",
            Kind::Module(name) => text + &MODULE.replace("NAME", name),
        }
    }

    fn damage(&self, mut bytes: Vec<u8>) -> Vec<u8> {
        if let Some(machine) = self.machine {
            bytes[18..20].copy_from_slice(&machine.to_le_bytes());
        }
        bytes.truncate(self.truncate.unwrap_or(usize::MAX));
        bytes
    }
}

fn unversioned(symbol: &str) -> &str {
    symbol.split_once('@').map_or(symbol, |(name, _)| name)
}

/// An ELF note of owner `FDO` and type NT_FDO_DLOPEN_METADATA, in assembly.
fn dlopen_note(json: &str) -> String {
    let bytes: Vec<_> = json
        .bytes()
        .chain([0])
        .map(|byte| byte.to_string())
        .collect();
    let assembly = format!(
        ".pushsection .note.dlopen, \"a\", @note\n.balign 4\n.long 4, {}, 0x407c0c0a\n.asciz \"FDO\"\n\
         .byte {}\n.balign 4\n.popsection",
        bytes.len(),
        bytes.join(","),
    );
    format!("__asm__({assembly:?});\n")
}

const PRELUDE: &str = r#"
void *dlopen(const char *, int);
char *dlerror(void);
int dprintf(int, const char *, ...);
int snprintf(char *, unsigned long, const char *, ...);
void _exit(int);
#define RTLD_NOW 2
#define ON_LOAD(name) __attribute__((constructor)) static void name(int argc, char **argv)
#define OR_DIE(loaded) if (!(loaded)) { dprintf(2, "%s\n", dlerror()); _exit(70); }
"#;

/// `PyModuleDef` as the stable ABI lays it out, so that Python's headers are not needed.
const MODULE: &str = r#"
static struct {
    long references; void *type, *init; long index; void *copy;
    const char *name, *doc; long size; void *methods, *slots, *traverse, *clear, *free;
} definition = { .references = 1, .name = "NAME", .size = -1 };
void *PyModule_Create2(void *, int);
void *PyInit_NAME(void) { return PyModule_Create2(&definition, 3); }
"#;
