//! Which extensions of x86-64 an instruction needs.

use iced_x86::{CpuidFeature, EncodingKind, Instruction, Mnemonic, OpKind, Register};

use super::Encoding;

pub fn of(instruction: &Instruction) -> Vec<&'static str> {
    let features = instruction.cpuid_features().iter();
    let mut names: Vec<_> = features.filter_map(|feature| name(*feature)).collect();
    // Older CPUs run it as `bsf`, and compilers emit it for them.
    if instruction.mnemonic() == Mnemonic::Tzcnt {
        names.clear();
    }
    names
}

/// LZCNT is left out, since a CPU without it runs another instruction in its place. So are those that run as no-ops.
fn name(feature: CpuidFeature) -> Option<&'static str> {
    use CpuidFeature::*;
    Some(match feature {
        SSE3 => "sse3",
        SSSE3 => "ssse3",
        SSE4_1 => "sse4.1",
        SSE4_2 => "sse4.2",
        POPCNT => "popcnt",
        CMPXCHG16B => "cx16",
        AVX => "avx",
        AVX2 => "avx2",
        BMI1 => "bmi",
        BMI2 => "bmi2",
        FMA => "fma",
        F16C => "f16c",
        MOVBE => "movbe",
        AVX512F => "avx512f",
        AVX512BW => "avx512bw",
        AVX512CD => "avx512cd",
        AVX512DQ => "avx512dq",
        AVX512VL => "avx512vl",
        AES => "aes",
        PCLMULQDQ => "pclmul",
        RDRAND => "rdrnd",
        RDSEED => "rdseed",
        ADX => "adx",
        SHA => "sha",
        VAES => "vaes",
        VPCLMULQDQ => "vpclmulqdq",
        GFNI => "gfni",
        AVX_VNNI => "avxvnni",
        AVX512_VNNI => "avx512vnni",
        AVX512_VBMI | AVX512_VBMI2 | AVX512_IFMA | AVX512_BITALG | AVX512_VPOPCNTDQ => "avx512vbmi",
        AVX512_BF16 => "avx512bf16",
        AVX512_FP16 => "avx512fp16",
        AMX_TILE | AMX_INT8 | AMX_BF16 => "amx",
        SSE4A => "sse4a",
        _ => return None,
    })
}

pub fn asks_the_cpu(instruction: &Instruction) -> bool {
    matches!(instruction.mnemonic(), Mnemonic::Cpuid | Mnemonic::Xgetbv)
}

pub fn encoding(instruction: &Instruction) -> Encoding {
    let has_vector_register = (0..instruction.op_count()).any(|operand| {
        instruction.op_kind(operand) == OpKind::Register
            && Register::is_vector_register(instruction.op_register(operand))
    });
    if !has_vector_register {
        Encoding::Neutral
    } else if instruction.encoding() == EncodingKind::Legacy {
        Encoding::Old
    } else if is_everyday_work(instruction.mnemonic()) {
        Encoding::New
    } else {
        Encoding::Vector
    }
}

/// Copying, clearing and filling, and arithmetic on one number.
fn is_everyday_work(mnemonic: Mnemonic) -> bool {
    use Mnemonic::*;
    matches!(
        mnemonic,
        Vmovd
            | Vmovq
            | Vmovss
            | Vmovsd
            | Vmovaps
            | Vmovups
            | Vmovapd
            | Vmovupd
            | Vmovdqa
            | Vmovdqu
            | Vmovhps
            | Vmovddup
            | Vmovdqa32
            | Vmovdqa64
            | Vmovdqu8
            | Vmovdqu16
            | Vmovdqu32
            | Vmovdqu64
            | Vpxor
            | Vpxord
            | Vpxorq
            | Vxorps
            | Vxorpd
            | Vpcmpeqd
            | Vpinsrd
            | Vpinsrq
            | Vpextrq
            | Vpunpcklqdq
            | Vinserti128
            | Vinsertf128
            | Vpbroadcastd
            | Vpbroadcastq
            | Vbroadcastss
            | Vbroadcastsd
            | Vaddss
            | Vaddsd
            | Vsubss
            | Vsubsd
            | Vmulss
            | Vmulsd
            | Vdivss
            | Vdivsd
            | Vsqrtss
            | Vsqrtsd
            | Vcomiss
            | Vcomisd
            | Vucomiss
            | Vucomisd
            | Vcvtsi2ss
            | Vcvtsi2sd
            | Vcvtss2sd
            | Vcvtsd2ss
            | Vcvttss2si
            | Vcvttsd2si
            | Vfmadd132sd
            | Vfmadd213sd
            | Vfmadd231sd
            | Vfmadd132ss
            | Vfmadd213ss
            | Vfmadd231ss
    )
}
