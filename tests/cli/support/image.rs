//! A container image on the host's glibc.

use std::collections::BTreeMap;
use std::fs;
use std::sync::LazyLock;

use super::files::Files;
use super::oci::{Packed, Store};
use super::{Scratch, host};

#[derive(Clone)]
pub struct Image {
    pub layers: Vec<Files>,
    pub env: BTreeMap<String, String>,
    pub entrypoint: Vec<String>,
}

impl Image {
    /// An image of one layer: libc and its loader under a merged `/usr`.
    pub fn new(entrypoint: &[impl AsRef<str>]) -> Self {
        static BASE: LazyLock<Files> = LazyLock::new(|| {
            let system = host::system_folder();
            let mut base = Files::new().folder("proc/").symlink("lib", "usr/lib");
            for name in ["ld-linux-x86-64.so.2", "libc.so.6"] {
                let path = system.join(name);
                base = base.file(&path.to_str().unwrap()[1..], fs::read(&path).unwrap());
            }
            base.symlink(
                &host::INTERPRETER[1..],
                system.join("ld-linux-x86-64.so.2").to_str().unwrap(),
            )
            .with_parents()
        });
        let entrypoint = entrypoint
            .iter()
            .map(|word| word.as_ref().to_owned())
            .collect();
        Self {
            layers: vec![BASE.clone()],
            env: BTreeMap::new(),
            entrypoint,
        }
    }

    pub fn layer(mut self, files: Files) -> Self {
        self.layers.push(files);
        self
    }

    /// Writes an OCI layout and returns its path.
    pub fn layout(&self, scratch: &Scratch) -> String {
        Packed::new(self).layout(scratch)
    }

    /// The files of an OCI layout that holds just this image.
    pub fn layout_files(&self) -> Files {
        Store::holding(&Packed::new(self))
    }

    /// Stacks the layers in a folder and returns its path.
    pub fn root(&self, scratch: &Scratch) -> String {
        let root = scratch.path("root");
        for layer in &self.layers {
            layer.unpack(root.as_ref());
        }
        root
    }

    /// The cache that the real `ldconfig` writes for the image as it stands. It makes no links.
    pub fn ldconfig(&self) -> Vec<u8> {
        let scratch = Scratch::new();
        let root = self.root(&scratch);
        fs::create_dir_all(format!("{root}/etc")).unwrap();
        let mut bwrap = host::command("bwrap");
        bwrap.args([
            "--unshare-all",
            "--uid",
            "0",
            "--cap-add",
            "CAP_SYS_CHROOT",
            "--ro-bind",
            "/",
            "/",
        ]);
        host::succeed(bwrap.args(["--bind", &root, &root, host::LDCONFIG, "-X", "-r", &root]));
        fs::read(format!("{root}/etc/ld.so.cache")).unwrap()
    }
}
