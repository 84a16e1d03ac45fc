//! Builds the parts that are written in C, and fingerprints the code that turns bytes into facts, so that the cache never
//! serves another scanner's results.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::path::Path;
use std::process::Command;

const SCANNER: [&str; 11] = [
    "src/elf",
    "src/gpu",
    "src/inflate",
    "src/python",
    "src/scan",
    "src/source",
    "src/tree",
    "src/limits.rs",
    "src/paths.rs",
    "src/text.rs",
    "Cargo.lock",
];

fn hash(path: &Path, hasher: &mut DefaultHasher) -> io::Result<()> {
    if !path.is_dir() {
        std::fs::read(path)?.hash(hasher);
        return Ok(());
    }
    let mut children = path.read_dir()?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    children.sort();
    children.iter().try_for_each(|child| hash(child, hasher))
}

/// Neither program may depend on this machine's C library, so the agent is linked with an empty stand-in for it.
fn build_probe(out: &Path) -> io::Result<()> {
    const COMMON: &str =
        "-O1 -s -Wall -ffreestanding -nostdlib -fno-stack-protector -U_FORTIFY_SOURCE -Wl,-z,noexecstack";
    let compiler = cc::Build::new().cargo_metadata(false).get_compiler();
    let compile = |source: &Path, output: &str, flags: &str, libraries: &[&Path]| {
        let mut command = Command::new(compiler.path());
        command
            .args(COMMON.split(' ').chain(flags.split(' ')))
            .arg(source)
            .args(libraries)
            .arg("-o")
            .arg(out.join(output));
        if command.status()?.success() { Ok(()) } else { Err(io::Error::other(format!("cannot compile {output}"))) }
    };
    let (sources, empty) = (Path::new("src/probe/inside"), out.join("empty.c"));
    println!("cargo::rerun-if-changed={}", sources.display());
    std::fs::write(&empty, "")?;
    compile(&empty, "libc.so.6", "-shared -Wl,-soname,libc.so.6", &[])?;
    compile(&sources.join("supervisor.c"), "supervisor", "-static -fno-pie -no-pie", &[])?;
    let flags = "-shared -fPIC -Wl,-e,begin -Wl,--no-as-needed -Wl,--hash-style=both";
    compile(&sources.join("agent.c"), "agent.so", flags, &[&out.join("libc.so.6")])
}

fn keep_nss_out() {
    let setting = |name: &str| std::env::var(format!("CARGO_CFG_TARGET_{name}")).unwrap_or_default();
    if setting("ENV") == "gnu" && setting("FEATURE").contains("crt-static") {
        println!("cargo::rerun-if-changed=src/nss.c");
        cc::Build::new().file("src/nss.c").link_lib_modifier("+whole-archive").compile("nonss");
    }
}

fn main() -> io::Result<()> {
    keep_nss_out();
    build_probe(Path::new(&std::env::var_os("OUT_DIR").unwrap_or_default()))?;
    let mut hasher = DefaultHasher::new();
    for path in SCANNER.iter().map(Path::new).filter(|path| path.exists()) {
        println!("cargo::rerun-if-changed={}", path.display());
        hash(path, &mut hasher)?;
    }
    println!("cargo::rustc-env=SCANNER_FINGERPRINT={:016x}", hasher.finish());
    Ok(())
}
