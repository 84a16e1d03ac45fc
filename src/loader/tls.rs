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
fn end_after(
    arch: Arch,
    used: u64,
    Tls {
        size,
        align,
        first_byte,
    }: Tls,
) -> u64 {
    let [size, align, first_byte] = [size, align, first_byte].map(u64::from);
    let aligned = |at: u64, rest: u64| at + (rest + align - at % align) % align;
    if arch == Arch::AARCH64 {
        aligned(used, first_byte) + size
    } else {
        aligned(used + size, (align - first_byte) % align)
    }
}

impl Process<'_> {
    /// The spare bytes, and how many of them descriptors may take.
    fn surplus(&self) -> (u64, u64) {
        const OTHER_LIBRARIES: u64 = 144;
        let release = self.system.release.unwrap_or(u64::MAX);
        if release < FIRST_WITH_TLS_TUNABLES {
            return (USUAL_SURPLUS, USUAL_SURPLUS * 2);
        }
        let tunable = |name| self.target.variables.tunable(name).filter(|_| !self.secure);
        let namespaces = tunable("glibc.rtld.nns")
            .filter(|count| (1..=16).contains(count))
            .unwrap_or(4);
        let optional = tunable(OPTIONAL_TLS)
            .unwrap_or(USUAL_OPTIONAL_TLS)
            .min(u32::MAX.into());
        // 2.34 sets less aside for each namespace's libc, and adds a constant that keeps the usual total.
        let (libc, legacy) = if release < 34 { (192, 0) } else { (144, 144) };
        (
            (namespaces - 1) * libc + namespaces * OTHER_LIBRARIES + optional + legacy,
            optional,
        )
    }

    /// Lays out the blocks of the objects that the program starts with. A small one may fill the gap that another has left.
    pub(super) fn lay_out_tls(&mut self) {
        let (arch, is_arm) = (self.target.arch, self.target.arch == Arch::AARCH64);
        let (mut used, mut gap) = (if is_arm { 16 } else { 0 }, 0..0);
        let own_align = if is_arm { 32 } else { 64 };
        let mut align = own_align;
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
        let (surplus, optional) = self.surplus();
        let size = (used + surplus).next_multiple_of(if is_arm { own_align } else { align });
        self.tls = StaticTls {
            first_late: self.objects.len(),
            start: used,
            size,
            align,
            optional,
            spent: Vec::new(),
        };
    }

    /// The new objects of `list` as they are relocated: each after those that it needs.
    fn relocation_order(&self, list: &[ObjectId], first_new: ObjectId) -> Vec<ObjectId> {
        let (mut order, mut is_seen) = (
            Vec::new(),
            vec![false; self.objects.len() - first_new.index()],
        );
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
                let is_static = |id: &ObjectId| {
                    id.index() < self.tls.first_late
                        || self.tls.spent.iter().any(|own| own.object == *id)
                };
                let Some((object, tls)) = owner
                    .filter(|id| !is_static(id))
                    .and_then(|id| Some((id, self.objects[id].elf.tls?)))
                else {
                    continue;
                };
                let total = |only_optional: bool| {
                    self.tls
                        .spent
                        .iter()
                        .filter(|own| own.is_optional || !only_optional)
                        .map(|own| own.bytes)
                        .sum::<u64>()
                };
                let used = self.tls.start + total(false);
                let (bytes, left) = (
                    end_after(self.target.arch, used, tls) - used,
                    self.tls.size.saturating_sub(used),
                );
                let fits = self.system.libc == Libc::Glibc
                    && bytes <= left
                    && u64::from(tls.align) <= self.tls.align;
                if fits && !(tls_use.is_descriptor && total(true) + bytes > self.tls.optional) {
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
