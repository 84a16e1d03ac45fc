//! `--cpu` against qemu-user: no finding where a program survives, and an error where it is promised to die.
//!
//! `LAYOUTLINT_PROGRAMS` is how many programs to try for each architecture and compiler, and `LAYOUTLINT_SEED` the
//! first one's seed, which the others count up from.

mod instructions;
mod languages;
mod recipe;

use std::os::unix::process::ExitStatusExt;

use crate::support::Scratch;
use crate::support::files::Files;
use crate::support::host;
use crate::support::linter::{Finding, Severity, layoutlint};
use crate::support::wheel::Wheel;
use recipe::{Compiler, Machine, Recipe, Shape};

const SIGILL: i32 = 4;

/// Opens a library, runs the init function if it is a module, and then calls into it.
const LOADER: &str = r#"
#include <dlfcn.h>
int main(int count, char **words) {
    void *library = dlopen(words[1], RTLD_NOW);
    if (!library) return 1;
    void *(*init)(void) = dlsym(library, "PyInit__core");
    if (init) init();
    ((void (*)(void))dlsym(library, "use"))();
    return 0;
}
"#;

const OPENS_LIBRARY: &str =
    "import ctypes, os\nctypes.CDLL(os.path.join(os.path.dirname(__file__), 'libcore.so'))\n";

/// A CPU by its name for `--cpu`, and as qemu's model.
#[derive(Clone, Copy, Debug)]
struct Cpu {
    name: &'static str,
    model: &'static str,
}

const fn cpu(name: &'static str, model: &'static str) -> Cpu {
    Cpu { name, model }
}

const CORE_2: Cpu = cpu("core2", "Conroe,+cx16");
const NEHALEM: Cpu = cpu("x86-64-v2", "Nehalem");
const SANDY_BRIDGE: Cpu = cpu("sandybridge", "SandyBridge");
const HASWELL: Cpu = cpu("haswell", "Haswell");
const CORTEX_A72: Cpu = cpu("cortex-a72", "cortex-a72");
const NEOVERSE_N1: Cpu = cpu("graviton2", "neoverse-n1");

/// Whether the command dies of an illegal instruction. It must succeed otherwise.
fn dies(machine: Machine, cpu: Cpu, command: &[&str], scratch: &Scratch) -> bool {
    // A core dump would cost more than all the rest.
    let mut qemu = host::command("sh");
    qemu.args(["-c", "ulimit -c 0; exec \"$@\"", "sh"])
        .arg(host::qemu(machine.name()).unwrap())
        .args(["-cpu", cpu.model])
        .current_dir(scratch.folder("run", &Files::new().file("empty", "")));
    if machine == Machine::Arm {
        qemu.args(["-L", "/usr/aarch64-linux-gnu"]);
    }
    let output = qemu.args(command).output().unwrap();
    let is_illegal = output.status.signal() == Some(SIGILL);
    assert!(is_illegal || output.status.success(), "{output:?}");
    is_illegal
}

/// What `unsupported-cpu` says of a wheel that runs or loads the file.
fn finding(machine: Machine, cpu: Cpu, shape: Shape, file: &str) -> Option<Finding> {
    let bytes = std::fs::read(file).unwrap();
    let files = match shape {
        Shape::Module => Files::new()
            .file("press/__init__.py", "from . import _core")
            .file("press/_core.abi3.so", bytes),
        Shape::Library => Files::new()
            .file("press/__init__.py", OPENS_LIBRARY)
            .file("press/libcore.so", bytes),
        _ => Files::new().file("press-1.0.data/scripts/press", bytes),
    };
    let wheel = Wheel {
        tag: format!("cp38-abi3-linux_{}", machine.name()),
        ..Wheel::new("press", files)
    };
    let scratch = Scratch::new();
    let report = layoutlint(&["wheel", &wheel.write(&scratch), "--cpu", cpu.name]).report();
    assert_eq!(report.elf_files, 1);
    let mut findings = report.findings.into_iter();
    findings.find(|finding| finding.rule == "unsupported-cpu")
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Outcome {
    BothQuiet,
    BothFail,
    /// It dies in a way that reading is not promised to show.
    OutOfReach,
    Missed,
    False,
}

fn trial(recipe: &Recipe, loader: &str) -> Outcome {
    let scratch = Scratch::new();
    let file = recipe.build(&scratch);
    let command: &[&str] = if recipe.shape.is_program() {
        &[&file]
    } else {
        &[loader, &file]
    };
    let dies = dies(recipe.machine, recipe.cpu, command, &scratch);
    match finding(recipe.machine, recipe.cpu, recipe.shape, &file) {
        None if !dies => Outcome::BothQuiet,
        Some(_) if !dies => Outcome::False,
        Some(finding) if finding.severity == Severity::Error => Outcome::BothFail,
        _ if recipe.is_promised() => Outcome::Missed,
        _ => Outcome::OutOfReach,
    }
}

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |text| text.parse().unwrap())
}

fn agrees_with_qemu(machine: Machine, compiler: Compiler) {
    use Outcome::*;
    let scratch = Scratch::new();
    let loader = scratch.path("loader");
    let source = scratch.file("loader.c", LOADER.as_bytes());
    host::succeed(compiler.command(machine).args([&source, "-o", &loader]));

    let first = setting("LAYOUTLINT_SEED", 1);
    let mut outcomes = Vec::new();
    let mut disagreements = String::new();
    for offset in 0..setting("LAYOUTLINT_PROGRAMS", recipe::KINDS) {
        let seed = first.wrapping_add(offset);
        let recipe = Recipe::new(machine, compiler, seed);
        let outcome = trial(&recipe, &loader);
        if matches!(outcome, Missed | False) {
            disagreements += &format!("{outcome:?}, seed {seed}: {recipe:?}\n");
        }
        outcomes.push(outcome);
    }
    let counts = [BothQuiet, BothFail, OutOfReach, Missed, False]
        .map(|kind| (kind, outcomes.iter().filter(|own| **own == kind).count()));
    eprintln!("{machine:?} {compiler:?}: {counts:?}");
    assert!(
        disagreements.is_empty(),
        "{disagreements}repeat one with LAYOUTLINT_SEED=<seed> LAYOUTLINT_PROGRAMS=1"
    );
    if std::env::var_os("LAYOUTLINT_PROGRAMS").is_none() {
        assert!(outcomes.contains(&BothQuiet) && outcomes.contains(&BothFail));
    }
}

#[test]
fn gcc_on_x86_64_agrees_with_qemu() {
    require!(Compiler, Qemu);
    agrees_with_qemu(Machine::X86, Compiler::Gcc);
}

#[test]
fn clang_on_x86_64_agrees_with_qemu() {
    require!(Compiler, Clang, Qemu);
    agrees_with_qemu(Machine::X86, Compiler::Clang);
}

#[test]
fn gcc_on_aarch64_agrees_with_qemu() {
    require!(CrossCompiler, Qemu);
    agrees_with_qemu(Machine::Arm, Compiler::Gcc);
}

#[test]
fn clang_on_aarch64_agrees_with_qemu() {
    require!(CrossCompiler, Clang, Qemu);
    agrees_with_qemu(Machine::Arm, Compiler::Clang);
}
