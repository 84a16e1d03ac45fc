//! Seeded programs and libraries in C. One source is built for a newer CPU, and the other decides whether to call it.

use std::process::Command;

use fastrand::Rng;

use super::{CORE_2, CORTEX_A72, Cpu, HASWELL, NEHALEM, NEOVERSE_N1, SANDY_BRIDGE};
use crate::support::{Scratch, host};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Machine {
    X86,
    Arm,
}

impl Machine {
    pub fn name(self) -> &'static str {
        match self {
            Self::X86 => "x86_64",
            Self::Arm => "aarch64",
        }
    }

    pub fn gcc(self) -> &'static str {
        match self {
            Self::X86 => "cc",
            Self::Arm => "aarch64-linux-gnu-gcc",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Compiler {
    Gcc,
    Clang,
}

impl Compiler {
    pub fn command(self, machine: Machine) -> Command {
        if self == Self::Gcc {
            return host::command(machine.gcc());
        }
        let mut command = host::command("clang");
        command.arg(format!("--target={}-linux-gnu", machine.name()));
        command
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    Pie,
    Fixed,
    Static,
    Module,
    Library,
}

impl Shape {
    pub fn is_program(self) -> bool {
        !matches!(self, Self::Module | Self::Library)
    }

    fn flags(self) -> [&'static str; 2] {
        match self {
            Self::Pie => ["-fPIE", "-pie"],
            Self::Fixed => ["-fno-pie", "-no-pie"],
            Self::Static => ["-fno-pie", "-static"],
            Self::Module | Self::Library => ["-fPIC", "-shared"],
        }
    }
}

/// What stands between the start and the newer code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Kind {
    Straight,
    /// A branch and a loop come first, and both ways lead on.
    AfterDetours,
    /// Everything is built for the newer CPU, and is called through a table.
    WholeFile,
    /// It always runs, but through a pointer.
    Pointer,
    /// `cpuid`, or `getauxval`.
    Asks,
    /// `__builtin_cpu_supports`, or an identification register.
    AsksOtherwise,
    /// `target_clones`, or outline atomics.
    CompilerChooses,
    Ifunc,
    Table,
    Variable,
    /// The caller of the file says which code to use.
    Told,
    /// The other branch does the work and exits, so that the newer code seems to follow both.
    ExitsEarly,
    /// The same, in a function that asks the CPU itself.
    CalleeExits,
}

/// Consecutive seeds go through these.
const ORDER: [Kind; 16] = [
    Kind::Straight,
    Kind::Asks,
    Kind::WholeFile,
    Kind::AsksOtherwise,
    Kind::AfterDetours,
    Kind::CompilerChooses,
    Kind::Ifunc,
    Kind::Straight,
    Kind::Table,
    Kind::Variable,
    Kind::WholeFile,
    Kind::Told,
    Kind::ExitsEarly,
    Kind::CalleeExits,
    Kind::Pointer,
    Kind::Straight,
];
pub const KINDS: u64 = ORDER.len() as u64;

const X86_MARCHES: [&str; 5] = ["x86-64-v3", "haswell", "znver2", "sandybridge", "x86-64-v4"];
const ARM_MARCHES: [&str; 4] = [
    "armv8.1-a",
    "armv8.2-a+dotprod",
    "armv8.4-a",
    "armv8.2-a+sve",
];

const PRELUDE: &str = r"
#include <stdlib.h>
#define APART __attribute__((noinline))
extern volatile double real;
extern volatile int turns;
extern long whole;
extern int numbers[64];
void newer(void);
#ifdef __x86_64__
#define WORK(n) real = real * n + 1.5
#else
#define WORK(n) __atomic_fetch_add(&whole, n, __ATOMIC_SEQ_CST)
#endif
";

/// No model that is tried has AVX-512 or SVE, so the answer is no whatever the newer code needs.
const QUESTIONS: &str = r#"
volatile double real;
volatile int turns = 3;
long whole;
int numbers[64];
#ifdef __x86_64__
#include <cpuid.h>
static inline int asks(void) {
    unsigned a, b, c, d;
    return __get_cpuid_count(7, 0, &a, &b, &c, &d) && b & bit_AVX512F;
}
#define ASKS_OTHERWISE (__builtin_cpu_init(), __builtin_cpu_supports("avx512f"))
#define CLONED __attribute__((target_clones("avx2", "default")))
#define RESOLVER_ASKS asks()
#else
#include <sys/auxv.h>
static inline int asks(void) { return getauxval(AT_HWCAP) >> 22 & 1; }
#define ASKS_OTHERWISE ({ long id; __asm__("mrs %0, id_aa64pfr0_el1" : "=r"(id)); id >> 32 & 15; })
#define CLONED
#define RESOLVER_ASKS (capabilities >> 22 & 1)
#endif
APART static void older(void) { turns = turns + 1; }
"#;

#[derive(Debug)]
pub struct Recipe {
    pub machine: Machine,
    pub cpu: Cpu,
    pub shape: Shape,
    compiler: Compiler,
    kind: Kind,
    march: &'static str,
    flags: Vec<&'static str>,
    is_in_initialiser: bool,
    /// Calls between the start and the decision.
    depth: usize,
    /// In a whole file.
    functions: usize,
    /// Whether the newer code has a loop that can be vectorised.
    has_loop: bool,
}

fn pick<T: Copy>(dice: &mut Rng, items: &[T]) -> T {
    items[dice.usize(..items.len())]
}

impl Recipe {
    pub fn new(machine: Machine, compiler: Compiler, seed: u64) -> Self {
        use Shape::*;
        let dice = &mut Rng::with_seed(seed.wrapping_mul(4) + machine as u64 * 2 + compiler as u64);
        let (marches, cpus): (&[&str], &[Cpu]) = match machine {
            Machine::X86 => (
                &X86_MARCHES,
                &[CORE_2, NEHALEM, NEHALEM, NEHALEM, SANDY_BRIDGE, HASWELL],
            ),
            Machine::Arm => (
                &ARM_MARCHES,
                &[CORTEX_A72, CORTEX_A72, CORTEX_A72, NEOVERSE_N1],
            ),
        };
        let shape = pick(dice, &[Pie, Fixed, Static, Module, Module, Library]);
        let mut flags = vec![pick(dice, &["-O0", "-O1", "-O2", "-O3", "-Os"])];
        let protection = match machine {
            Machine::X86 => "-fcf-protection",
            Machine::Arm => "-mbranch-protection=standard",
        };
        let extras = [
            "-s",
            "-fvisibility=hidden",
            "-fno-plt",
            "-fstack-protector-all",
            protection,
        ];
        flags.extend(extras.into_iter().filter(|_| dice.bool()));
        // A cross GCC looks for lld under another name.
        let finds_lld = machine == Machine::X86 || compiler == Compiler::Clang;
        if dice.bool() && finds_lld && host::on_path("ld.lld").is_some() {
            flags.push("-fuse-ld=lld");
        }
        Self {
            machine,
            cpu: pick(dice, cpus),
            shape,
            compiler,
            kind: ORDER[(seed % KINDS) as usize],
            march: pick(dice, marches),
            flags,
            is_in_initialiser: dice.bool() || shape == Library,
            depth: dice.usize(0..4),
            functions: dice.usize(3..20),
            has_loop: dice.bool(),
        }
    }

    /// Whether its death must be foreseen.
    pub fn is_promised(&self) -> bool {
        // The everyday work needs only AVX or LSE. Where the CPU has those, it dies of what few functions use.
        let lacks_the_basis = [CORE_2.name, NEHALEM.name, CORTEX_A72.name].contains(&self.cpu.name);
        match self.kind {
            Kind::Straight | Kind::AfterDetours => lacks_the_basis || !self.has_loop,
            // Most of a static program is its C library.
            Kind::WholeFile => lacks_the_basis && self.shape != Shape::Static,
            _ => false,
        }
    }

    /// Returns the file's path.
    pub fn build(&self, scratch: &Scratch) -> String {
        let march = format!("-march={}", self.march);
        let [position, link] = self.shape.flags();
        let object = scratch.path("newer.o");
        let source = scratch.file("newer.c", self.newer_source().as_bytes());
        let mut compile = self.compiler.command(self.machine);
        compile.args(&self.flags).args([position, &march]);
        host::succeed(compile.args(["-c", &source, "-o", &object]));

        let file = scratch.path("built");
        let source = scratch.file("start.c", self.start_source().as_bytes());
        let mut build = self.compiler.command(self.machine);
        build.args(&self.flags).args([position, link]);
        if self.kind == Kind::WholeFile {
            build.arg(&march);
        }
        host::succeed(build.args([&source, &object, "-o", &file]));
        file
    }

    fn newer_source(&self) -> String {
        let mut source = format!("{PRELUDE}void newer(void) {{ WORK(3);");
        if self.has_loop {
            source += "for (int i = 0; i < 64; i++) numbers[i] = numbers[i] * 7 + i;";
        }
        source + "}\n"
    }

    fn start_source(&self) -> String {
        let mut source = format!("{PRELUDE}{QUESTIONS}{}\n", self.decision());
        let mut callee = "decide".to_owned();
        for level in 0..self.depth {
            source += &format!("APART void level{level}(void) {{ older(); {callee}(); }}\n");
            callee = format!("level{level}");
        }
        let mut in_entry = format!("{callee}();");
        let mut in_use = String::new();
        if self.kind == Kind::WholeFile && !self.shape.is_program() {
            in_use = std::mem::take(&mut in_entry);
        } else if self.is_in_initialiser {
            let call = std::mem::take(&mut in_entry);
            source +=
                &format!("__attribute__((constructor)) static void early(void) {{ {call} }}\n");
        }
        let public = "__attribute__((visibility(\"default\")))";
        if self.shape.is_program() {
            return source + &format!("int main(void) {{ {in_entry} return 0; }}\n");
        }
        if self.shape == Shape::Module {
            source +=
                &format!("{public} void *PyInit__core(void) {{ {in_entry} return &whole; }}\n");
        }
        source + &format!("{public} void use(void) {{ {in_use} }}\n")
    }

    /// The function `decide`, and what it needs.
    fn decision(&self) -> String {
        const EARLIER: &str = "__attribute__((constructor(200))) static void earlier(void)";
        let (before, body) = match self.kind {
            Kind::Straight => (String::new(), "newer();"),
            Kind::AfterDetours => (
                String::new(),
                "if (turns > 9) older(); for (int i = 0; i < turns; i++) numbers[i & 63]++; newer();",
            ),
            Kind::WholeFile => (
                self.methods(),
                "for (int i = 0; methods[i]; i++) methods[i]();",
            ),
            Kind::Pointer => ("void (*volatile chosen)(void) = newer;".into(), "chosen();"),
            Kind::Asks => (String::new(), "if (asks()) newer(); else older();"),
            Kind::AsksOtherwise => (String::new(), "if (ASKS_OTHERWISE) newer(); else older();"),
            Kind::CompilerChooses => ("CLONED void cloned(void) { WORK(5); }".into(), "cloned();"),
            Kind::Ifunc => (
                "__attribute__((used)) static void *resolve(long capabilities) { return RESOLVER_ASKS ? newer : older; }
                 void chosen(void) __attribute__((ifunc(\"resolve\")));"
                    .into(),
                "chosen();",
            ),
            Kind::Table => (
                format!("void (*table[2])(void) = {{ newer, newer }}; {EARLIER} {{ if (!asks()) table[1] = older; }}"),
                "table[1]();",
            ),
            Kind::Variable => (
                format!("int has; {EARLIER} {{ has = asks(); }}"),
                "if (has) newer();",
            ),
            Kind::Told => (
                String::new(),
                "if (getenv(\"PRESS_IS_FAST\")) newer(); else older();",
            ),
            Kind::ExitsEarly => (
                format!("int has; {EARLIER} {{ has = asks(); }} APART void finish(void) {{ older(); exit(0); }}"),
                "if (!has) finish(); newer();",
            ),
            Kind::CalleeExits => (
                "APART void check(void) { if (!asks()) { older(); exit(0); } }".into(),
                "check(); newer();",
            ),
        };
        format!("{before}\nAPART void decide(void) {{ {body} }}")
    }

    fn methods(&self) -> String {
        let mut source = String::new();
        let mut table = String::new();
        for index in 0..self.functions {
            source += &format!("void method{index}(void) {{ WORK({}); }}\n", index + 5);
            table += &format!("method{index}, ");
        }
        source + &format!("void (*volatile methods[])(void) = {{ {table}newer, 0 }};")
    }
}
