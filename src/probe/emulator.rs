//! Runs the probe's processes under qemu-user, as the CPU that the user has named.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::base::text::{decode, from_path, numbers};
use crate::catalog::Cpu;
use crate::elf::Arch;

/// The name of a static qemu's copy among the probe's own files.
pub const IN_KIT: &str = "qemu";
const FIRST_WITH_AVX: [u64; 2] = [7, 2];

pub struct Emulator {
    /// The CPU's name in the catalog.
    pub cpu: String,
    pub program: PathBuf,
    /// It needs no library, so it starts in any image, and the loader's variables mean nothing to it.
    pub is_static: bool,
    model: String,
}

impl Emulator {
    /// The error says why this machine cannot pose as `cpu`. `enters_root` tells that the target has files of its own.
    pub fn find(cpu: &Cpu, enters_root: bool) -> Result<Self> {
        let model = cpu.qemu.as_ref().context("qemu has no model of that CPU")?;
        let name = format!("qemu-{}", cpu.arch);
        let program = on_path(&format!("{name}-static"))
            .or_else(|| on_path(&name))
            .with_context(|| format!("there is no {name} on PATH; install qemu-user-static"))?;
        let is_static = is_static(&program)?;
        ensure!(
            is_static || !enters_root,
            "only a static {name} runs inside an image; install qemu-user-static"
        );
        let base_model = model.split(',').next().unwrap_or(model);
        ensure!(
            answer(&program, &["-cpu", "help"])?.contains(base_model),
            "this {name} has no model {base_model}"
        );
        let banner = answer(&program, &["--version"])?;
        let version = banner.split_whitespace().nth(2).unwrap_or_default();
        ensure!(
            !cpu.has("avx") || numbers(version)[..] >= FIRST_WITH_AVX[..],
            "qemu has AVX only from 7.2 on, and this is {version}"
        );
        let mut model = model.clone();
        if cpu.arch == Arch::X86_64 {
            // qemu would warn of each feature of the model that only a kernel uses.
            model.push_str(",check=off");
        }
        Ok(Self {
            cpu: cpu.name.clone(),
            program,
            is_static,
            model,
        })
    }

    /// The words that go before a program's own. Variables that would steer qemu's own loader move among them.
    pub fn prefix(
        &self,
        kit: &str,
        environment: &mut BTreeMap<String, String>,
    ) -> Result<Vec<String>, &'static str> {
        let program = if self.is_static {
            format!("{kit}/{IN_KIT}")
        } else {
            from_path(&self.program)
        };
        let mut words = vec![program, "-cpu".to_owned(), self.model.clone()];
        if self.is_static {
            return Ok(words);
        }
        for (name, value) in environment.iter() {
            if !name.starts_with("LD_") {
                continue;
            }
            if value.contains(',') {
                return Err("only a static qemu passes on a loader's variable with a comma");
            }
            words.extend(["-E".to_owned(), format!("{name}={value}")]);
        }
        environment.retain(|name, _| !name.starts_with("LD_"));
        Ok(words)
    }
}

fn on_path(name: &str) -> Option<PathBuf> {
    let search_path = std::env::var_os("PATH")?;
    let mut files = std::env::split_paths(&search_path).map(|folder| folder.join(name));
    files.find(|file| file.is_absolute() && file.is_file())
}

/// A script that stands in for qemu is not.
fn is_static(program: &Path) -> Result<bool> {
    let bytes =
        std::fs::read(program).with_context(|| format!("cannot read {}", from_path(program)))?;
    Ok(goblin::elf::Elf::parse(&bytes).is_ok_and(|elf| elf.interpreter.is_none()))
}

/// The exit status says nothing: some releases end their list of models with 1.
fn answer(program: &Path, arguments: &[&str]) -> Result<String> {
    let output = Command::new(program)
        .args(arguments)
        .output()
        .with_context(|| format!("cannot run {}", from_path(program)))?;
    Ok(decode(&output.stdout))
}
