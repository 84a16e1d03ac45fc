//! The extension of each kind of instruction, against the GNU assembler.

use layoutlint::fuzzing::{Arch, Instruction};

use super::recipe::Machine;
use crate::support::{Scratch, host};

/// Our name, the assembler's, and instructions. Each group of encodings has some, the unusual forms among them.
const ARM: &[[&str; 3]] = &[
    [
        "rcpc",
        "rcpc",
        "ldapr x0, [x1]; ldaprb w3, [sp]; ldaprh w30, [x9]",
    ],
    [
        "rcpc2",
        "armv8.4-a",
        "ldapur x0, [x1, -8]; stlurb w2, [x3, 255]; ldapursw x4, [sp, 4]",
    ],
    [
        "lse",
        "lse",
        "ldadd w0, w1, [x2]; swpal x3, x4, [sp]; ldumaxlb w5, w6, [x7]; stclr x1, [x2]",
    ],
    [
        "lse",
        "lse",
        "cas w0, w1, [x2]; casalh w3, w4, [x5]; casl x6, x7, [sp]",
    ],
    [
        "lse",
        "lse",
        "casp w0, w1, w2, w3, [x4]; caspal x4, x5, x6, x7, [sp]",
    ],
    [
        "sve",
        "sve",
        "ptrue p0.b; cntd x0; ld1w z0.s, p0/z, [x0]; st1d z1.d, p1, [x2]; fadd z0.s, z1.s, z2.s; addvl sp, sp, -1; whilelo p0.s, w1, w2",
    ],
    ["crc", "crc", "crc32b w0, w1, w2; crc32cx w3, w4, x5"],
    [
        "dotprod",
        "dotprod",
        "sdot v0.4s, v1.16b, v2.16b; udot v3.2s, v4.8b, v31.8b",
    ],
    [
        "dotprod",
        "dotprod",
        "sdot v0.4s, v1.16b, v2.4b[3]; udot v3.2s, v4.8b, v31.4b[0]",
    ],
    [
        "bf16",
        "bf16",
        "bfdot v0.4s, v1.8h, v2.8h; bfdot v0.2s, v1.4h, v31.2h[3]; bfmmla v0.4s, v1.8h, v2.8h",
    ],
    [
        "bf16",
        "bf16",
        "bfmlalb v0.4s, v1.8h, v2.8h; bfmlalt v0.4s, v1.8h, v2.8h; bfcvt h0, s1; bfcvtn v0.4h, v1.4s; bfcvtn2 v0.8h, v1.4s",
    ],
    [
        "bf16",
        "bf16",
        "bfmlalb v0.4s, v1.8h, v2.h[7]; bfmlalt v0.4s, v1.8h, v15.h[0]",
    ],
    [
        "i8mm",
        "i8mm",
        "smmla v0.4s, v1.16b, v2.16b; ummla v0.4s, v1.16b, v2.16b; usmmla v0.4s, v1.16b, v2.16b; usdot v0.2s, v1.8b, v2.8b",
    ],
    [
        "i8mm",
        "i8mm",
        "usdot v0.4s, v1.16b, v2.4b[1]; sudot v0.2s, v1.8b, v31.4b[3]",
    ],
    [
        "fp16",
        "fp16",
        "fadd h0, h1, h2; fnmul h3, h4, h31; fmul v0.8h, v1.8h, v2.8h; fmla v0.4h, v1.4h, v2.4h",
    ],
    [
        "fp16",
        "fp16",
        "fmadd h0, h1, h2, h3; fnmsub h0, h1, h2, h31; fcmp h0, h1; fmov h0, 1.0; fmov h0, w1; scvtf h0, x1; fcvtzs w0, h1; fabs h0, h1; fsqrt h0, h1; fcsel h0, h1, h2, eq",
    ],
    [
        "rdma",
        "rdma",
        "sqrdmlah v0.4s, v1.4s, v2.4s; sqrdmlsh v0.4h, v1.4h, v2.4h",
    ],
    [
        "crypto",
        "crypto",
        "aese v0.16b, v1.16b; aesimc v2.16b, v3.16b; sha1c q0, s1, v2.4s; sha256su1 v0.4s, v1.4s, v2.4s; sha1h s0, s1; sha256su0 v0.4s, v1.4s",
    ],
    [
        "crypto",
        "crypto",
        "pmull v0.1q, v1.1d, v2.1d; pmull2 v0.1q, v1.2d, v2.2d",
    ],
    [
        "sha3",
        "sha3",
        "eor3 v0.16b, v1.16b, v2.16b, v3.16b; bcax v0.16b, v1.16b, v2.16b, v3.16b",
    ],
];

/// Those that lie next to a group, and the hints that older CPUs skip.
const ARM_BASELINE: &str = "ldar x0, [x1]; stlr w0, [x1]; ldarb w0, [x1]; ldaxr x0, [x1]; stlxr w2, x0, [x1]; \
    ldxp x0, x1, [x2]; ldaxp w0, w1, [x2]; stlxp w3, w0, w1, [x2]; stxrb w2, w0, [x1]; ldr x0, [x1, x2]; \
    ldrb w0, [x1, w2, sxtw]; ldur x0, [x1, -8]; ldr x0, .; ldrsw x0, .; prfm pldl1keep, .; ldtr x0, [x1]; \
    udiv w0, w1, w2; ror x0, x1, x2; mla v0.4s, v1.4s, v2.4s; add v0.4s, v1.4s, v2.4s; sub v0.8h, v1.8h, v2.8h; \
    smlal v0.2d, v1.2s, v2.2s; sqrdmulh v0.4s, v1.4s, v2.s[1]; fmul v0.4s, v1.4s, v2.s[1]; fdiv v0.2d, v1.2d, v2.2d; \
    fcvt h0, s1; fcvt s0, h1; fcvt d0, h1; fcvt h0, d1; fcvtn v0.4h, v1.4s; fcvtl v0.4s, v1.4h; fadd s0, s1, s2; \
    fmadd d0, d1, d2, d3; fmov x0, v1.d[1]; fmov v0.4s, 1.0; fcvtzs v0.4s, v1.4s, 3; dup v0.8h, w1; dup h0, v1.h[1]; \
    mov v0.h[1], v1.h[2]; umov w0, v1.h[1]; tbl v0.16b, {v1.16b}, v2.16b; zip1 v0.8h, v1.8h, v2.8h; \
    ext v0.16b, v1.16b, v2.16b, 3; pmull v0.8h, v1.8b, v2.8b; cnt v0.8b, v1.8b; paciasp; autiasp; bti c; xpaclri; nop";

/// Our names, the assembler's, and instructions.
const X86: &[[&str; 3]] = &[
    ["sse3", "sse3", "haddps xmm0, xmm1; movddup xmm0, xmm1"],
    ["ssse3", "ssse3", "pshufb xmm0, xmm1"],
    [
        "sse4.1",
        "sse4.1",
        "pmulld xmm0, xmm1; roundsd xmm0, xmm1, 1",
    ],
    ["sse4.2", "sse4.2", "pcmpgtq xmm0, xmm1; crc32 eax, ebx"],
    ["popcnt", "popcnt", "popcnt rax, rbx"],
    ["cx16", "cx16", "cmpxchg16b [rax]"],
    [
        "avx",
        "avx",
        "vaddsd xmm0, xmm1, xmm2; vzeroupper; vpxor xmm0, xmm0, xmm0; vbroadcastss ymm0, [rax]",
    ],
    [
        "avx2",
        "avx2",
        "vpxor ymm0, ymm0, ymm0; vbroadcastss ymm0, xmm1",
    ],
    ["bmi", "bmi", "andn eax, ebx, ecx; blsr rax, rbx"],
    ["bmi2", "bmi2", "shlx eax, ebx, ecx; mulx rax, rbx, rcx"],
    ["fma", "fma", "vfmadd132sd xmm0, xmm1, xmm2"],
    ["f16c", "f16c", "vcvtph2ps xmm0, xmm1"],
    ["movbe", "movbe", "movbe eax, [rbx]"],
    [
        "avx512f",
        "avx512f",
        "vaddps zmm0, zmm1, zmm2; kmovw k1, eax; vcvtusi2sd xmm0, xmm0, rax",
    ],
    ["avx512bw", "avx512bw", "vpaddb zmm0, zmm1, zmm2"],
    ["avx512cd", "avx512cd", "vplzcntd zmm0, zmm1"],
    ["avx512dq", "avx512dq", "vpmullq zmm0, zmm1, zmm2"],
    [
        "avx512f avx512vl",
        "avx512vl",
        "vpternlogd xmm0, xmm1, xmm2, 1",
    ],
    ["aes", "aes", "aesenc xmm0, xmm1"],
    ["pclmul", "pclmul", "pclmulqdq xmm0, xmm1, 0"],
    ["rdrnd", "rdrnd", "rdrand eax"],
    ["rdseed", "rdseed", "rdseed eax"],
    ["adx", "adx", "adcx rax, rbx"],
    ["sha", "sha", "sha256msg1 xmm0, xmm1"],
    ["vaes", "avx2+vaes", "vaesenc ymm0, ymm1, ymm2"],
    [
        "vpclmulqdq",
        "avx2+vpclmulqdq",
        "vpclmulqdq ymm0, ymm1, ymm2, 0",
    ],
    ["gfni", "gfni", "gf2p8mulb xmm0, xmm1"],
    ["avxvnni", "avx_vnni", "{vex} vpdpbusd ymm0, ymm1, ymm2"],
    ["avx512vnni", "avx512_vnni", "vpdpbusd zmm0, zmm1, zmm2"],
    ["avx512vbmi", "avx512vbmi", "vpermb zmm0, zmm1, zmm2"],
    ["avx512vbmi", "avx512_vbmi2", "vpshldw zmm0, zmm1, zmm2, 1"],
    ["avx512vbmi", "avx512ifma", "vpmadd52luq zmm0, zmm1, zmm2"],
    ["avx512vbmi", "avx512_bitalg", "vpopcntb zmm0, zmm1"],
    ["avx512vbmi", "avx512_vpopcntdq", "vpopcntq zmm0, zmm1"],
    [
        "avx512bf16 avx512f",
        "avx512_bf16",
        "vdpbf16ps zmm0, zmm1, zmm2",
    ],
    ["avx512fp16", "avx512_fp16", "vaddph zmm0, zmm1, zmm2"],
    ["amx", "amx_tile", "tilezero tmm0"],
    ["amx", "amx_int8", "tdpbssd tmm0, tmm1, tmm2"],
    ["amx", "amx_bf16", "tdpbf16ps tmm0, tmm1, tmm2"],
    ["sse4a", "sse4a", "extrq xmm0, xmm1"],
];

/// The last three are newer, and run as older instructions.
const X86_BASELINE: &str = "addsd xmm0, xmm1; pmuludq xmm0, xmm1; pextrw eax, xmm0, 1; cmpxchg8b [rax]; bsf eax, ebx; \
    bswap rax; cmovz eax, ebx; pause; cpuid; tzcnt eax, ebx; lzcnt eax, ebx; endbr64";

/// `None` if the assembler refuses them for this CPU.
fn assemble(machine: Machine, march: &str, lines: &str) -> Option<Vec<Instruction>> {
    let (arch, prefix, syntax) = match machine {
        Machine::X86 => (Arch::X86_64, "", ".intel_syntax noprefix\n"),
        Machine::Arm => (Arch::AARCH64, "aarch64-linux-gnu-", ""),
    };
    let scratch = Scratch::new();
    let source = scratch.file("code.s", format!("{syntax}{lines}\n").as_bytes());
    let object = scratch.path("code.o");
    let mut assembler = host::command(format!("{prefix}as"));
    assembler.args([&format!("-march={march}"), &source, "-o", &object]);
    if !assembler.output().unwrap().status.success() {
        return None;
    }
    let bytes = std::fs::read(&object).unwrap();
    let sections = goblin::elf::Elf::parse(&bytes).unwrap().section_headers;
    let text = sections.iter().find(|section| section.is_executable());
    let code = &bytes[text.unwrap().file_range().unwrap()];
    let mut instructions = Vec::new();
    let mut address = 0;
    while address < code.len() {
        let instruction = Instruction::decode(arch, &code[address..], address as u64).unwrap();
        address = instruction.next() as usize;
        instructions.push(instruction);
    }
    assert_eq!(instructions.len(), lines.split(';').count());
    Some(instructions)
}

/// The lines for which the decoder names other extensions than these.
fn misread(machine: Machine, march: &str, lines: &str, expected: &str) -> Vec<String> {
    let Some(instructions) = assemble(machine, march, lines) else {
        return vec![format!("{lines}: refused for {march}")];
    };
    let mut wrong = Vec::new();
    for (line, instruction) in lines.split(';').zip(instructions) {
        let mut features = instruction.features();
        features.sort_unstable();
        if features.join(" ") != expected {
            wrong.push(format!("{line}: {features:?} in place of {expected:?}"));
        }
    }
    wrong
}

#[test]
fn aarch64_extensions_are_the_assemblers() {
    require!(CrossCompiler);
    let mut wrong = misread(Machine::Arm, "armv8-a", ARM_BASELINE, "");
    for [feature, extension, lines] in ARM {
        let march = if extension.starts_with("armv") {
            (*extension).to_owned()
        } else {
            format!("armv8.2-a+{extension}")
        };
        wrong.extend(misread(Machine::Arm, &march, lines, feature));
        for line in lines.split(';') {
            assert!(assemble(Machine::Arm, "armv8-a", line).is_none(), "{line}");
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn x86_64_extensions_are_the_assemblers() {
    require!(Compiler);
    let mut wrong = misread(Machine::X86, "generic64+bmi+lzcnt+ibt", X86_BASELINE, "");
    for [features, extension, lines] in X86 {
        // Only newer assemblers have a switch for it alone.
        let march = if *extension == "cx16" {
            "core2".to_owned()
        } else {
            format!("generic64+{extension}")
        };
        wrong.extend(misread(Machine::X86, &march, lines, features));
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}
