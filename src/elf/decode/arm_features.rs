//! Which extension of AArch64 an instruction needs. `yaxpeax-arm` does not tell, so this goes by the groups of encodings.

use super::Encoding;

/// The words that have the bits of `value` where `mask` has ones.
struct Group {
    mask: u32,
    value: u32,
    feature: &'static str,
}

const fn group(mask: u32, value: u32, feature: &'static str) -> Group {
    Group {
        mask,
        value,
        feature,
    }
}

/// The first that fits counts.
const GROUPS: &[Group] = &[
    // `ldapr` lies among the atomics.
    group(0x3fff_fc00, 0x38bf_c000, "rcpc"),
    group(0x3f20_0c00, 0x1900_0000, "rcpc2"),
    // `ldadd`, `swp` and their kin; `cas`; `casp`.
    group(0x3f20_0c00, 0x3820_0000, "lse"),
    group(0x3fa0_7c00, 0x08a0_7c00, "lse"),
    group(0xbfa0_7c00, 0x0820_7c00, "lse"),
    group(0x1e00_0000, 0x0400_0000, "sve"),
    group(0x7fe0_e000, 0x1ac0_4000, "crc"),
    // `sdot` and `udot`, of vectors and by element.
    group(0x9fe0_fc00, 0x0e80_9400, "dotprod"),
    group(0x9fc0_f400, 0x0f80_e000, "dotprod"),
    // `bfdot` twice, `bfmmla`, `bfmlal` twice, `bfcvt` and `bfcvtn`.
    group(0xbfe0_fc00, 0x2e40_fc00, "bf16"),
    group(0xbfc0_f400, 0x0f40_f000, "bf16"),
    group(0xffe0_fc00, 0x6e40_ec00, "bf16"),
    group(0xbfe0_fc00, 0x2ec0_fc00, "bf16"),
    group(0xbfc0_f400, 0x0fc0_f000, "bf16"),
    group(0xffff_fc00, 0x1e63_4000, "bf16"),
    group(0xbfff_fc00, 0x0ea1_6800, "bf16"),
    // `smmla` and `ummla`, `usmmla`, `usdot`, and that and `sudot` by element.
    group(0xdfe0_fc00, 0x4e80_a400, "i8mm"),
    group(0xffe0_fc00, 0x4e80_ac00, "i8mm"),
    group(0xbfe0_fc00, 0x0e80_9c00, "i8mm"),
    group(0xbf40_f400, 0x0f00_f000, "i8mm"),
    // Work on one half-precision number, and arithmetic on two vectors of them.
    group(0x7ec0_0000, 0x1ec0_0000, "fp16"),
    group(0x9f60_c400, 0x0e40_0400, "fp16"),
    // `sqrdmlah` and `sqrdmlsh`.
    group(0xbf20_f400, 0x2e00_8400, "rdma"),
    // AES; SHA-1 and SHA-256 with three registers and with two.
    group(0xffff_cc00, 0x4e28_4800, "crypto"),
    group(0xffe0_8c00, 0x5e00_0000, "crypto"),
    group(0xffff_cc00, 0x5e28_0800, "crypto"),
    // `pmull` of 64 bits.
    group(0xbfe0_fc00, 0x0ee0_e000, "crypto"),
    // `eor3` and `bcax`.
    group(0xffc0_8000, 0xce00_0000, "sha3"),
];

pub fn of(word: u32) -> Option<&'static str> {
    // Every CPU has `fcvt` from half precision, which lies among the rest of that.
    if word & 0xfffe_7c00 == 0x1ee2_4000 {
        return None;
    }
    let group = GROUPS
        .iter()
        .find(|group| word & group.mask == group.value)?;
    Some(group.feature)
}

/// `mrs` from one of the identification registers.
pub fn asks_the_cpu(word: u32) -> bool {
    word & 0xffff_f000 == 0xd538_0000
}

pub fn encoding(word: u32) -> Encoding {
    match of(word) {
        Some("lse") => Encoding::New,
        Some("sve" | "dotprod" | "bf16" | "i8mm" | "fp16") => Encoding::Vector,
        // `ldxr`, `ldaxr` and those for pairs. Outline atomics hold them beside LSE.
        None if word & 0x3fc0_0000 == 0x0840_0000 => Encoding::Old,
        _ => Encoding::Neutral,
    }
}
