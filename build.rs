//! Fingerprints the code that turns bytes into facts, so that the cache never serves another scanner's results.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::path::Path;

const SCANNER: [&str; 9] = [
    "src/elf",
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

fn main() -> io::Result<()> {
    let mut hasher = DefaultHasher::new();
    for path in SCANNER.iter().map(Path::new).filter(|path| path.exists()) {
        println!("cargo::rerun-if-changed={}", path.display());
        hash(path, &mut hasher)?;
    }
    println!("cargo::rustc-env=SCANNER_FINGERPRINT={:016x}", hasher.finish());
    Ok(())
}
