//! Builds the parts that are written in C, and fingerprints the code, so that the cache never serves another build's results.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::path::Path;
use std::process::Command;

fn hash(path: &Path, hasher: &mut DefaultHasher) -> io::Result<()> {
    if !path.is_dir() {
        std::fs::read(path)?.hash(hasher);
        return Ok(());
    }
    let mut children = path
        .read_dir()?
        .map(|entry| Ok(entry?.path()))
        .collect::<io::Result<Vec<_>>>()?;
    children.sort();
    children.iter().try_for_each(|child| hash(child, hasher))
}

/// Neither program may depend on this machine's C library, so the agent is linked with an empty stand-in for it.
fn build_probe(out: &Path) -> io::Result<()> {
    const COMMON: &str = "-O1 -s -Wall -ffreestanding -nostdlib -fno-stack-protector -U_FORTIFY_SOURCE -Wl,-z,noexecstack";
    let compiler = cc::Build::new().cargo_metadata(false).get_compiler();
    let compile = |source: &Path, output: &str, flags: &str, libraries: &[&Path]| {
        let mut command = Command::new(compiler.path());
        command
            .args(COMMON.split(' ').chain(flags.split(' ')))
            .arg(source)
            .args(libraries)
            .arg("-o")
            .arg(out.join(output));
        if command.status()?.success() {
            Ok(())
        } else {
            Err(io::Error::other(format!("cannot compile {output}")))
        }
    };
    // Under its own name, Cargo would put the stand-in on the library path of the tests.
    let (sources, empty, stand_in) = (
        Path::new("src/probe/inside"),
        out.join("empty.c"),
        "stand-in.so",
    );
    std::fs::write(&empty, "")?;
    compile(&empty, stand_in, "-shared -Wl,-soname,libc.so.6", &[])?;
    compile(
        &sources.join("supervisor.c"),
        "supervisor",
        "-static -fno-pie -no-pie",
        &[],
    )?;
    let flags = "-shared -fPIC -Wl,-e,begin -Wl,--no-as-needed -Wl,--hash-style=both";
    compile(
        &sources.join("agent.c"),
        "agent.so",
        flags,
        &[&out.join(stand_in)],
    )
}

/// Constructors that configure glibc, which Rust could call only in `unsafe`.
fn configure_glibc() {
    let setting =
        |name: &str| std::env::var(format!("CARGO_CFG_TARGET_{name}")).unwrap_or_default();
    if setting("ENV") == "gnu" {
        let nss = setting("FEATURE")
            .contains("crt-static")
            .then_some("src/cli/glibc/nss.c");
        cc::Build::new()
            .file("src/cli/glibc/malloc.c")
            .files(nss)
            .link_lib_modifier("+whole-archive")
            .compile("constructors");
    }
}

fn main() -> io::Result<()> {
    configure_glibc();
    build_probe(Path::new(&std::env::var_os("OUT_DIR").unwrap_or_default()))?;
    let mut hasher = DefaultHasher::new();
    for path in ["src", "Cargo.lock"]
        .map(Path::new)
        .into_iter()
        .filter(|path| path.exists())
    {
        println!("cargo::rerun-if-changed={}", path.display());
        hash(path, &mut hasher)?;
    }
    println!(
        "cargo::rustc-env=BUILD_FINGERPRINT={:016x}",
        hasher.finish()
    );
    Ok(())
}
