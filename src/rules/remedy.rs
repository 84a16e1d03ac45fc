//! What would have to be different for a symptom to go. `fix` turns this into edits.

use super::unreachable::is_musl_dlopen;
use crate::base::paths;
use crate::loader::{AttemptResult, LoadId, ObjectId};
use crate::simulate::Trace;

#[derive(Clone)]
pub enum Remedy {
    Reach(Reach),
    /// `path` should be another name for `file`.
    Name {
        path: String,
        file: String,
    },
    /// The file should go, since it hides a good copy.
    Remove {
        file: String,
    },
    Ldconfig,
    /// `source` should first import `module`, whose package holds `file`.
    Import {
        module: String,
        source: String,
        file: String,
    },
    /// LD_LIBRARY_PATH should not give this folder's copy; `asker` has a search path that leads to the right one.
    Unshadow {
        folder: String,
        asker: Option<String>,
    },
    /// The image's user should be able to read and run `path`.
    Permit {
        path: String,
    },
    /// The file should have this much static TLS.
    TlsRoom {
        file: String,
        bytes: u64,
    },
    /// The wheel of the part's file should be tagged for glibc 2.`minor`.
    Retag {
        minor: u64,
    },
    /// The wheels under review should require at least this version.
    Bound {
        name: String,
        version: String,
    },
    /// The wheel that holds `user` should require the one that holds `file`.
    Require {
        user: String,
        file: String,
    },
}

/// A search for `name` should lead to `file`.
#[derive(Clone)]
pub struct Reach {
    pub name: String,
    pub file: String,
    /// The file whose search path counts, and its `$ORIGIN`.
    pub asker: String,
    pub origin: String,
    /// The first folder that is searched and exists.
    pub searched: Option<String>,
    /// The Python file that the entry point starts with.
    pub source: Option<String>,
    /// A module whose import would load the file.
    pub module: Option<String>,
}

impl Reach {
    pub fn new(trace: &Trace, load: LoadId, file: &str) -> Self {
        let load = &trace.loads[load];
        let asker = if is_musl_dlopen(trace, load) {
            ObjectId::PROGRAM
        } else {
            load.from
        };
        let asker = &trace.objects[asker];
        let searched = load
            .attempts
            .iter()
            .find(|attempt| attempt.verdict == AttemptResult::Absent && !attempt.path.is_empty());
        Self {
            name: paths::file_name(&load.name).to_owned(),
            file: file.to_owned(),
            asker: asker.path.to_string(),
            origin: asker.origin.to_string(),
            searched: searched.map(|attempt| paths::parent(&attempt.path).to_owned()),
            source: trace.sources.first().map(ToString::to_string),
            module: None,
        }
    }
}
