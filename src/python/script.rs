//! One source file. Most are never imported, so each stays compressed until an import reaches it.

use std::cell::RefCell;
use std::sync::{Mutex, OnceLock};

use serde::{Deserialize, Serialize};

use super::memory::Turnstile;
use super::{SyntaxError, Version, WrittenImport, ir, parse, preamble, syntax, written_imports};
use crate::base::text::without_bom;

/// The largest sources on PyPI are generated bindings of some ten MiB.
pub const LARGEST_SOURCE: u64 = 32 << 20;

#[derive(Debug, Serialize, Deserialize)]
pub struct Script {
    /// The compressed source, or why it was not kept.
    packed: Result<serde_bytes::ByteBuf, String>,
    #[serde(skip)]
    module: OnceLock<Result<ir::Module, String>>,
    /// A release that has been seen to compile it. Later ones are taken to do so too.
    #[serde(skip)]
    compiled_by: Mutex<Option<Version>>,
}

thread_local! {
    // A fresh context takes longer to set up than a typical source to compress.
    static PACKER: RefCell<zstd::bulk::Compressor<'static>> = RefCell::default();
    static UNPACKER: RefCell<zstd::bulk::Decompressor<'static>> = RefCell::default();
}

impl Script {
    pub fn new(source: &[u8]) -> Self {
        let packed = PACKER.with_borrow_mut(|packer| {
            packer.set_compression_level(1)?;
            packer.compress(source)
        });
        let packed = match packed {
            // The copy leaves behind the room that the compressor reserved for the worst case.
            Ok(packed) => Ok(packed.as_slice().to_vec().into()),
            Err(error) => Err(error.to_string()),
        };
        Self {
            packed,
            module: OnceLock::new(),
            compiled_by: Mutex::default(),
        }
    }

    pub fn refused(why: String) -> Self {
        Self {
            packed: Err(why),
            module: OnceLock::new(),
            compiled_by: Mutex::default(),
        }
    }

    fn length(&self) -> usize {
        let packed = self.packed.as_ref().ok();
        let length =
            packed.and_then(|packed| zstd::zstd_safe::get_frame_content_size(packed).ok()?);
        length.unwrap_or(0).min(LARGEST_SOURCE) as usize
    }

    pub fn source(&self) -> Result<String, String> {
        let packed = self.packed.as_ref()?;
        let bytes = UNPACKER.with_borrow_mut(|unpacker| unpacker.decompress(packed, self.length()));
        let bytes = bytes.map_err(|error| error.to_string())?;
        Ok(String::from_utf8(bytes)
            .unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned()))
    }

    /// `Err` says why it cannot be followed.
    pub fn module(&self) -> Result<&ir::Module, &str> {
        self.module
            .get_or_init(|| self.parse())
            .as_ref()
            .map_err(String::as_str)
    }

    fn parse(&self) -> Result<ir::Module, String> {
        static SOURCES: Turnstile = Turnstile::new();
        let _turn = SOURCES.enter(self.length());
        parse::check_room(self.length())?;
        parse::module(&self.source()?)
    }

    /// The first thing in the whole source that this release cannot compile.
    pub fn syntax_error(&self, python: Version) -> Option<SyntaxError> {
        let mut compiled_by = self.compiled_by.lock().ok()?;
        if compiled_by.is_some_and(|known| known.minor <= python.minor) {
            return None;
        }
        let error = syntax::first_error(without_bom(&self.source().ok()?), python);
        if error.is_none() {
            *compiled_by = Some(python);
        }
        error
    }

    /// The modules that it imports at its top level, outside any condition or handler.
    pub fn plain_imports(&self) -> Vec<String> {
        let Ok(module) = self.module() else {
            return Vec::new();
        };
        let mut names = Vec::new();
        for statement in &module.body {
            if let ir::StmtKind::Import { module, .. }
            | ir::StmtKind::From {
                level: 0, module, ..
            } = &statement.kind
            {
                names.push(module.to_string());
            }
        }
        names
    }

    /// The wanted imports that nothing guards, in its functions too. `package` is the one that it lies in.
    pub fn unguarded_imports(
        &self,
        package: &str,
        is_wanted: &dyn Fn(&WrittenImport) -> bool,
    ) -> Vec<WrittenImport> {
        written_imports::unguarded(
            without_bom(&self.source().unwrap_or_default()),
            package,
            is_wanted,
        )
    }

    /// How many lines must stay above a line that is added at the top.
    pub fn preamble_lines(&self) -> Option<u32> {
        preamble::lines(&self.source().ok()?)
    }

    /// The same file with `line` after its preamble.
    pub fn with_first(&self, line: &str) -> Option<Self> {
        let source = self.source().ok()?;
        let preamble = self.preamble_lines()? as usize;
        let mut lines: Vec<&str> = without_bom(&source).lines().collect();
        lines.insert(preamble.min(lines.len()), line);
        Some(Self::new(lines.join("\n").as_bytes()))
    }

    /// The memory that it takes until it is parsed.
    pub fn weight(&self) -> usize {
        self.packed.as_ref().map_or(0, |packed| packed.len())
    }
}
