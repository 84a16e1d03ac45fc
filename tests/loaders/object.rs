//! What a generated program or library declares. `elf` turns it into bytes.

use std::fmt;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Machine {
    #[default]
    X86_64,
    Aarch64,
}

#[derive(Clone, Default)]
pub struct Object {
    pub machine: Machine,
    /// Makes the file a position-independent executable.
    pub interpreter: Option<String>,
    pub soname: Option<String>,
    pub needed: Vec<String>,
    pub rpath: Option<String>,
    pub runpath: Option<String>,
    pub bind_now: bool,
    pub no_default_folders: bool,
    pub no_dlopen: bool,
    /// `DT_HASH` in place of `DT_GNU_HASH`.
    pub sysv_hash: bool,
    /// The versions defined, oldest first.
    pub versions: Vec<String>,
    pub exports: Vec<Export>,
    pub imports: Vec<Import>,
    /// Each plugin is a list of alternative names, tried in order.
    pub plugins: Vec<Vec<String>>,
    pub rodata: Vec<u8>,
    pub tls: Option<Tls>,
}

#[derive(Clone, Copy, Debug)]
pub struct Tls {
    pub size: u64,
    pub align: u64,
    /// Whether a TLS descriptor refers to it, in place of an initial-exec relocation.
    pub is_descriptor: bool,
}

#[derive(Clone)]
pub struct Export {
    pub name: String,
    pub is_function: bool,
    pub version: Option<String>,
    /// `name@version`, as opposed to the default `name@@version`.
    pub hidden: bool,
}

#[derive(Clone)]
pub struct Import {
    pub name: String,
    pub binding: Binding,
    pub need: Option<VersionNeed>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Binding {
    /// A function called through the PLT, which glibc may bind lazily.
    Call,
    /// Data read through the GOT.
    Data,
    /// Data copied into the executable, whose own symbol table therefore defines it.
    Copy,
    /// A weak reference that is never used.
    Weak,
}

#[derive(Clone, PartialEq, Eq)]
pub struct VersionNeed {
    pub file: String,
    pub version: String,
}

impl Import {
    pub fn call(name: &str) -> Self {
        Self {
            name: name.to_owned(),
            binding: Binding::Call,
            need: None,
        }
    }
}

impl fmt::Display for Object {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.interpreter.is_some() {
            "PIE"
        } else {
            "library"
        })?;
        let flags = [
            (self.machine == Machine::Aarch64, "aarch64"),
            (self.bind_now, "NOW"),
            (self.no_default_folders, "NODEFLIB"),
            (self.no_dlopen, "NOOPEN"),
            (self.sysv_hash, "DT_HASH"),
        ];
        for (_, flag) in flags.iter().filter(|(set, _)| *set) {
            write!(f, " {flag}")?;
        }
        for (tag, value) in [
            ("SONAME", &self.soname),
            ("RPATH", &self.rpath),
            ("RUNPATH", &self.runpath),
        ] {
            if let Some(value) = value {
                write!(f, " {tag}={value:?}")?;
            }
        }
        let exports = self.exports.iter().map(|export| match &export.version {
            Some(version) => format!(
                "{}{}{version}",
                export.name,
                if export.hidden { "@" } else { "@@" }
            ),
            None => export.name.clone(),
        });
        let imports = self.imports.iter().map(|import| match &import.need {
            Some(need) => format!(
                "{}@{} of {} ({:?})",
                import.name, need.version, need.file, import.binding
            ),
            None => format!("{} ({:?})", import.name, import.binding),
        });
        let lists = [
            ("needs", self.needed.clone()),
            (
                "dlopens",
                self.plugins
                    .iter()
                    .map(|names| names.join(" or "))
                    .collect(),
            ),
            (
                "tls",
                self.tls.iter().map(|tls| format!("{tls:?}")).collect(),
            ),
            ("versions", self.versions.clone()),
            ("exports", exports.collect()),
            ("imports", imports.collect()),
        ];
        for (label, items) in lists.iter().filter(|(_, items)| !items.is_empty()) {
            write!(f, "\n      {label:8} {}", items.join(", "))?;
        }
        Ok(())
    }
}
