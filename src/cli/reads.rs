//! The files that a run reads, which it must not write.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::Result;
use walkdir::WalkDir;

use crate::base::text::from_path;
use crate::pipeline::{ImageSource, Input, Install, wheel_files};
use crate::scan;
use crate::source::Listing;

#[derive(Clone, Default)]
pub struct Reads {
    /// Each with what it is to the run. A folder stands for all that is in it.
    files: Vec<(PathBuf, &'static str)>,
    trees: Vec<TreeOnDisk>,
}

/// A folder of which only some files are read.
#[derive(Clone)]
struct TreeOnDisk {
    /// What the target's processes see as `/`.
    root: PathBuf,
    /// What the user named.
    folder: PathBuf,
}

pub fn is_same_file(a: &Metadata, b: &Metadata) -> bool {
    (a.dev(), a.ino()) == (b.dev(), b.ino())
}

impl Reads {
    pub fn with_target(self, input: &Input, install: &Install) -> Result<Self> {
        let mut reads = self.with_input(input);
        if !matches!(input, Input::Wheels(_)) {
            return Ok(reads);
        }
        reads = reads.with(wheel_files(&install.with)?, "a wheel");
        if let Some(base) = &install.base {
            reads = reads.with_input(&Input::base(base)?);
        }
        for file in &install.listings {
            reads = reads.with(Listing::files(file)?, "requirements");
        }
        if install.fetches() {
            let here = std::env::current_dir().unwrap_or_default();
            let nearby = here
                .ancestors()
                .flat_map(|folder| ["pyproject.toml", "uv.toml"].map(|name| folder.join(name)));
            let named = ["UV_CONFIG_FILE", "PIP_CONFIG_FILE"]
                .into_iter()
                .filter_map(std::env::var_os);
            reads = reads.with(
                nearby.chain(named.map(PathBuf::from)),
                "the resolver's configuration",
            );
        }
        Ok(reads)
    }

    pub fn with(mut self, files: impl IntoIterator<Item: AsRef<Path>>, role: &'static str) -> Self {
        self.files.extend(
            files
                .into_iter()
                .map(|file| (file.as_ref().to_owned(), role)),
        );
        self
    }

    fn with_input(self, input: &Input) -> Self {
        match input {
            Input::Wheels(files) => self.with(files, "a wheel"),
            Input::Image(ImageSource::Layout(folder, _)) => self.with(
                ["index.json", "oci-layout", "blobs"].map(|name| folder.join(name)),
                "part of an OCI layout",
            ),
            Input::Image(ImageSource::Archive(file, _)) => self.with([file], "an image's archive"),
            Input::Image(ImageSource::Stdin) => self.with(["/dev/stdin"], "an image's archive"),
            Input::Image(ImageSource::Named { .. }) => self,
            Input::Environment(prefix) => self.with_tree(Path::new("/"), prefix),
            Input::RootFs(folder) => self.with_tree(folder, folder),
        }
    }

    fn with_tree(mut self, root: &Path, folder: &Path) -> Self {
        let root = root.canonicalize().unwrap_or_else(|_| root.to_owned());
        let folder = folder.canonicalize().unwrap_or_else(|_| folder.to_owned());
        self.trees.push(TreeOnDisk { root, folder });
        self
    }

    /// What the run reads this existing file as, under any of its names. `real` has no link in it.
    pub fn role_of(&self, real: &Path, file: &Metadata) -> Option<String> {
        for (path, role) in &self.files {
            let mut names = names_of(file, WalkDir::new(path).follow_links(true));
            if names.next().is_some() {
                return Some((*role).to_owned());
            }
        }
        let tree = self.trees.iter().find(|tree| tree.reads(real, file))?;
        Some(format!("part of the target {}", from_path(&tree.folder)))
    }
}

impl TreeOnDisk {
    /// Whether the scan reads the file, at `real` or through a hard link.
    fn reads(&self, real: &Path, file: &Metadata) -> bool {
        if self.reads_at(real, file) {
            return true;
        }
        let folder = WalkDir::new(&self.folder).same_file_system(true);
        file.nlink() > 1 && names_of(file, folder).any(|name| self.reads_at(&name, file))
    }

    fn reads_at(&self, path: &Path, file: &Metadata) -> bool {
        path.strip_prefix(&self.root)
            .is_ok_and(|inside| scan::is_read(&format!("/{}", from_path(inside)), file.len()))
    }
}

fn names_of(file: &Metadata, among: WalkDir) -> impl Iterator<Item = PathBuf> {
    let entries = among.into_iter().flatten();
    entries
        .filter(|entry| {
            entry
                .metadata()
                .is_ok_and(|other| is_same_file(&other, file))
        })
        .map(|entry| entry.into_path())
}
