//! The small layouts that the reader and command tests share.

use super::elf::{Bytes, Elf};
use super::files::Files;
use super::image::Image;
use super::wheel::Wheel;

/// Needs [`LIBRARY`], and looks for it in `/opt/press/lib`.
pub const PROGRAM: &str = "/opt/press/bin/typeset";
pub const LIBRARY: &str = "libquill.so.2";
pub const LIBRARY_PATH: &str = "/opt/press/lib/libquill.so.2";

pub fn program() -> Bytes {
    Elf::needing(&[LIBRARY]).runpath("$ORIGIN/../lib").program()
}

pub fn library() -> Bytes {
    Elf::default().library(LIBRARY)
}

pub fn library_layer() -> Files {
    Files::new()
        .file(&LIBRARY_PATH[1..], library())
        .with_parents()
}

/// glibc, then the program, but not its library.
pub fn broken_image() -> Image {
    Image::new(&[PROGRAM]).layer(Files::new().file(&PROGRAM[1..], program()).with_parents())
}

/// glibc, then the program, then its library.
pub fn healthy_image() -> Image {
    broken_image().layer(library_layer())
}

/// A wheel whose package, `name`, imports the extension `_core` that `elf` describes.
pub fn package(name: &str, elf: &Elf) -> Wheel {
    let files = Files::new()
        .file(&format!("{name}/__init__.py"), "from . import _core\n")
        .file(&format!("{name}/_core.abi3.so"), elf.module("_core"));
    Wheel::new(name, files)
}

/// The wheel `press`, which looks for [`LIBRARY`] where [`library_wheel`] puts it.
pub fn importing_wheel() -> Wheel {
    package(
        "press",
        &Elf::needing(&[LIBRARY]).runpath("$ORIGIN/../quill/lib"),
    )
}

/// The wheel `quill`.
pub fn library_wheel() -> Wheel {
    Wheel::new(
        "quill",
        Files::new()
            .file("quill/__init__.py", "")
            .file("quill/lib/libquill.so.2", library()),
    )
}
