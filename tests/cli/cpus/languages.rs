//! Rust's `target-cpu`, and Go's levels.

use super::recipe::{Machine, Shape};
use super::{CORE_2, CORTEX_A72, HASWELL, NEHALEM, NEOVERSE_N1, dies, finding};
use crate::support::linter::Severity;
use crate::support::{Scratch, host};

/// Rust's `main` is reached through its runtime, by a pointer.
const RUST: &str = r#"
use std::hint::black_box;

fn main() {
    let numbers: Vec<f64> = (0..black_box(9)).map(|n| f64::from(n) * 1.5).collect();
    println!("{}", black_box(2.5) * numbers.iter().sum::<f64>());
}
"#;

const RUST_THAT_ASKS: &str = r#"
#[target_feature(enable = "avx2")]
fn fast(number: f64) -> f64 {
    number * 1.5
}

fn main() {
    if is_x86_feature_detected!("avx2") {
        println!("{}", unsafe { fast(std::hint::black_box(2.0)) });
    }
}
"#;

#[test]
fn a_rust_program_needs_its_target_cpu() {
    require!(Compiler, Qemu);
    let scratch = Scratch::new();
    let cases = [
        (RUST, "x86-64-v3", true),
        (RUST, "x86-64-v2", false),
        (RUST_THAT_ASKS, "x86-64", false),
    ];
    for (source, target, is_fatal) in cases {
        let program = scratch.path("press");
        let mut rustc = host::command("rustc");
        rustc.args([&scratch.file("main.rs", source.as_bytes()), "-o", &program]);
        rustc.args(["--edition=2021", "-O", "-Cstrip=symbols"]);
        host::succeed(rustc.arg(format!("-Ctarget-cpu={target}")));
        assert_eq!(dies(Machine::X86, NEHALEM, &[&program], &scratch), is_fatal);
        let found = finding(Machine::X86, NEHALEM, Shape::Pie, &program);
        assert_eq!(
            found.map(|finding| finding.severity),
            is_fatal.then_some(Severity::Error),
            "{target}"
        );
    }
}

/// Go's linker records the settings in this section. The program itself is a stand-in, which needs no Go.
fn with_go_setting(machine: Machine, setting: &str, scratch: &Scratch) -> String {
    let source = format!(
        r#"__attribute__((section(".go.buildinfo"), used))
        const char record[] = "\xff Go buildinf:path\tpress\nbuild\tGOOS=linux\nbuild\t{setting}\n";
        int main(void) {{ return 0; }}"#
    );
    let program = scratch.path("press");
    let source = scratch.file("main.c", source.as_bytes());
    host::succeed(host::command(machine.gcc()).args([&source, "-o", &program]));
    program
}

#[test]
fn a_go_program_needs_the_level_that_it_records() {
    require!(Compiler, CrossCompiler);
    let scratch = Scratch::new();
    let cases = [
        (Machine::X86, "GOAMD64=v1", CORE_2, false),
        (Machine::X86, "GOAMD64=v2", CORE_2, true),
        (Machine::X86, "GOAMD64=v2", NEHALEM, false),
        (Machine::X86, "GOAMD64=v3", NEHALEM, true),
        (Machine::X86, "GOAMD64=v3", HASWELL, false),
        (Machine::X86, "GOAMD64=v4", HASWELL, true),
        (Machine::Arm, "GOARM64=v8.0", CORTEX_A72, false),
        (Machine::Arm, "GOARM64=v8.0,lse", CORTEX_A72, true),
        (Machine::Arm, "GOARM64=v8.2", CORTEX_A72, true),
        (Machine::Arm, "GOARM64=v8.2", NEOVERSE_N1, false),
    ];
    for (machine, setting, cpu, is_fatal) in cases {
        let program = with_go_setting(machine, setting, &scratch);
        assert_eq!(
            finding(machine, cpu, Shape::Pie, &program).map(|finding| finding.severity),
            is_fatal.then_some(Severity::Error),
            "{setting} on {}",
            cpu.name
        );
    }
}
