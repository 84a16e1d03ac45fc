//! Static TLS: the block that every thread gets at its start, and the spare room in it that `dlopen` spends.

use super::state::{Spent, StaticTls};
use super::{Failure, ObjectId, Outcome, Process};
use crate::elf::{Arch, Libc, Tls};

/// What glibc leaves spare, unless a tunable says otherwise.
const USUAL_SURPLUS: u64 = 1664;
/// From this release TLS descriptors may take only a part of it, and tunables set the sizes.
pub const FIRST_WITH_TLS_TUNABLES: u64 = 32;
pub const OPTIONAL_TLS: &str = "glibc.rtld.optional_static_tls";
pub const USUAL_OPTIONAL_TLS: u64 = 512;

/// Where a block ends that is placed after `used` bytes. x86-64 lays blocks out downwards, and AArch64 upwards.
fn end_after(arch: Arch, used: u64, tls: Tls) -> u64 {
    let size = u64::from(tls.size);
    let align = u64::from(tls.align);
    let first_byte = u64::from(tls.first_byte);
    if arch == Arch::AARCH64 {
        round_up(used, align, first_byte) + size
    } else {
        round_up(used + size, align, (align - first_byte) % align)
    }
}

/// The first offset from `at` on that leaves `remainder` when divided by `align`.
fn round_up(at: u64, align: u64, remainder: u64) -> u64 {
    at + (remainder + align - at % align) % align
}

/// The bytes that are left spare for `dlopen`.
struct Surplus {
    total: u64,
    /// How many of them TLS descriptors may take.
    optional: u64,
}

impl Process<'_> {
    /// A setuid program ignores tunables.
    fn tls_tunable(&self, name: &str) -> Option<u64> {
        let value = self.target.variables.tunable(name);
        if self.secure { None } else { value }
    }

    fn surplus(&self) -> Surplus {
        const OTHER_LIBRARIES: u64 = 144;
        let release = self.system.release.unwrap_or(u64::MAX);
        if release < FIRST_WITH_TLS_TUNABLES {
            return Surplus {
                total: USUAL_SURPLUS,
                optional: USUAL_SURPLUS * 2,
            };
        }
        let namespaces = self
            .tls_tunable("glibc.rtld.nns")
            .filter(|count| (1..=16).contains(count))
            .unwrap_or(4);
        let optional = self
            .tls_tunable(OPTIONAL_TLS)
            .unwrap_or(USUAL_OPTIONAL_TLS)
            .min(u32::MAX.into());
        // 2.34 sets less aside for each namespace's libc, and adds a constant that keeps the usual total.
        let (libc, legacy) = if release < 34 { (192, 0) } else { (144, 144) };
        Surplus {
            total: (namespaces - 1) * libc + namespaces * OTHER_LIBRARIES + optional + legacy,
            optional,
        }
    }

    /// Lays out the blocks of the objects that the program starts with. A small one may fill the gap that another has left.
    pub(super) fn lay_out_tls(&mut self) {
        let arch = self.target.arch;
        let is_arm = arch == Arch::AARCH64;
        let mut used = if is_arm { 16 } else { 0 };
        let mut gap = 0..0;
        let least_align = if is_arm { 32 } else { 64 };
        let mut align = least_align;
        for tls in self.objects.iter().filter_map(|object| object.elf.tls) {
            align = align.max(tls.align.into());
            if end_after(arch, gap.start, tls) <= gap.end {
                gap.start = end_after(arch, gap.start, tls);
                continue;
            }
            let end = end_after(arch, used, tls);
            if end - u64::from(tls.size) - used > gap.end - gap.start {
                gap = used..end - u64::from(tls.size);
            }
            used = end;
        }
        // Where the C library is only promised, its size is not known, and the rounding is taken to give most room.
        if self.objects.iter().any(|object| object.file().is_none()) {
            used = used.next_multiple_of(align) + 1;
        }
        let surplus = self.surplus();
        let size =
            (used + surplus.total).next_multiple_of(if is_arm { least_align } else { align });
        self.tls = StaticTls {
            first_late: self.objects.len(),
            start: used,
            size,
            align,
            optional: surplus.optional,
            spent: Vec::new(),
        };
    }

    /// The new objects of `list` as they are relocated: each after those that it needs.
    fn relocation_order(&self, list: &[ObjectId], first_new: ObjectId) -> Vec<ObjectId> {
        let mut order = Vec::new();
        let mut is_seen = vec![false; self.objects.len() - first_new.index()];
        let mut stack: Vec<(ObjectId, bool)> = list.iter().map(|id| (*id, false)).collect();
        while let Some((id, is_done)) = stack.pop() {
            if is_done {
                order.push(id);
            } else if id >= first_new
                && !std::mem::replace(&mut is_seen[id.index() - first_new.index()], true)
            {
                stack.push((id, true));
                stack.extend(
                    self.objects[id]
                        .dependencies
                        .iter()
                        .rev()
                        .map(|other| (*other, false)),
                );
            }
        }
        order
    }

    fn has_static_tls(&self, id: ObjectId) -> bool {
        id.index() < self.tls.first_late || self.tls.spent.iter().any(|block| block.object == id)
    }

    fn optional_tls_spent(&self) -> u64 {
        let optional = self.tls.spent.iter().filter(|block| block.is_optional);
        optional.map(|block| block.bytes).sum()
    }

    /// Gives static TLS to each block that the new objects refer to as if it had some.
    pub(super) fn spend_tls(
        &mut self,
        list: &[ObjectId],
        first_new: ObjectId,
        outcome: &mut Outcome,
    ) {
        if self.objects[first_new..]
            .iter()
            .all(|object| object.elf.symbols.tls_uses.is_empty() || object.incomplete)
        {
            return;
        }
        for user in self.relocation_order(list, first_new) {
            let symbols = self.objects[user].elf.symbols.clone();
            for tls_use in &symbols.tls_uses {
                let owner = tls_use.import.map_or(Some(user), |at| {
                    self.definer(user, &symbols.import(at as usize)?, list)
                });
                let Some(object) = owner.filter(|id| !self.has_static_tls(*id)) else {
                    continue;
                };
                let Some(tls) = self.objects[object].elf.tls else {
                    continue;
                };
                let spent = self.tls.spent.iter();
                let used = self.tls.start + spent.map(|block| block.bytes).sum::<u64>();
                let bytes = end_after(self.target.arch, used, tls) - used;
                let left = self.tls.size.saturating_sub(used);
                let fits = self.system.libc == Libc::Glibc
                    && bytes <= left
                    && u64::from(tls.align) <= self.tls.align;
                if fits
                    && !(tls_use.is_descriptor
                        && self.optional_tls_spent() + bytes > self.tls.optional)
                {
                    self.tls.spent.push(Spent {
                        object,
                        bytes,
                        is_optional: tls_use.is_descriptor,
                    });
                } else if !tls_use.is_descriptor {
                    outcome.failed = true;
                    return outcome.failures.push(Failure::StaticTls {
                        object,
                        left,
                        spent: self.tls.spent.clone(),
                    });
                }
            }
        }
    }
}
