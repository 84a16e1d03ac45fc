//! Has uv fetch wheel by wheel, so that each is read while others download, and one that is known is not fetched.

use std::path::Path;
use std::sync::Mutex;

use anyhow::Result;

use super::order::{Given, Order};
use super::pins::{self, Pin};
use super::tool::ToolComplaint;
use super::{Resolver, uv};
use crate::python::Metadata;

/// Enough to fill a fast line. uv also unpacks each wheel, which takes a core.
const MOST_AT_ONCE: usize = 8;

/// Whoever reads what uv installs. A `key` stands for one wheel's content.
pub trait Reader: Sync {
    type Wheel: Send;

    /// What an earlier run has read under this key.
    fn recall(&self, key: &str) -> Option<Self::Wheel>;

    /// Reads the one wheel that is installed in `prefix`, and keeps the result.
    fn read(&self, key: &str, prefix: &Path) -> Option<Self::Wheel>;
}

pub struct ReadWheel<W> {
    pub wheel: W,
    /// The size of its file, where the index tells.
    pub file_bytes: Option<u64>,
}

pub(super) enum Outcome<W> {
    Fit(ReadWheel<W>),
    /// It was not read.
    ForOtherPython(Metadata),
}

impl Resolver {
    /// `None` where some wheel's digest cannot be known beforehand.
    pub(super) fn pins(
        &self,
        order: &Order,
        given: &[Given],
        folder: &Path,
    ) -> Result<Option<Vec<Pin>>> {
        if order.is_lock {
            return Ok(pins::of_lock(order));
        }
        let [batch] = &order.batches[..] else {
            return Ok(None);
        };
        // `compile` takes files only, in which it would fill in the variables that a wheel's requirement names.
        if batch.named.iter().any(|named| named.contains('$')) {
            return Ok(None);
        }
        if order.requires_hashes {
            self.check_hashes(order, batch, folder)?;
        }
        let mut compile =
            self.for_wheels(&["compile", "--format=pylock.toml", "--no-python-downloads"]);
        self.add_choices(&mut compile, order)?;
        self.add_constraints(&mut compile, order)?;
        let lines = [&batch.lines[..], &batch.named[..]].concat();
        compile.arg(self.tool.write("wanted.txt", &lines.join("\n"))?);
        match self.tool.run(&mut compile) {
            Ok(pylock) => Ok(pins::of_solution(&pylock, order, given)),
            Err(error) if knows_no_pylock(&error) => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// In the order of `pins`. `None` if any could not be had in this way; one call for all then says why.
    pub(super) fn fetch_each<R: Reader>(
        &self,
        pins: &[Pin],
        order: &Order,
        folder: &Path,
        reader: &R,
    ) -> Option<Vec<Outcome<R::Wheel>>> {
        let mut outcomes: Vec<Option<Outcome<R::Wheel>>> = pins.iter().map(|_| None).collect();
        let mut jobs: Vec<_> = pins.iter().zip(&mut outcomes).enumerate().collect();
        // They are taken from the end, and the largest bounds the whole fetch.
        jobs.sort_by_key(|(_, (pin, _))| pin.bytes);
        let queue = Mutex::new(jobs);
        let next = || queue.lock().ok()?.pop();
        std::thread::scope(|scope| {
            for _ in 0..MOST_AT_ONCE.min(pins.len()) {
                // Without threads the outcomes stay open.
                let _ = std::thread::Builder::new().spawn_scoped(scope, || {
                    while let Some((number, (pin, outcome))) = next() {
                        *outcome = self.fetch_one(pin, order, folder, number, reader);
                        if outcome.is_none()
                            && let Ok(mut left) = queue.lock()
                        {
                            left.clear();
                        }
                    }
                });
            }
        });
        outcomes.into_iter().collect()
    }

    fn fetch_one<R: Reader>(
        &self,
        pin: &Pin,
        order: &Order,
        folder: &Path,
        number: usize,
        reader: &R,
    ) -> Option<Outcome<R::Wheel>> {
        // The machine decides which of a release's wheels is taken, and whether its Python fits.
        let machine = &self.tool.machine;
        let platform = uv::machine_options(machine).join(" ");
        let key = format!(
            "{} {platform} {} {}",
            machine.python,
            order.is_lock,
            pin.digests.join(" ")
        );
        let mut wheel = reader.recall(&key);
        if wheel.is_none() {
            let prefix = folder.join(number.to_string());
            self.install_one(pin, &prefix, number).ok()?;
            if !order.is_lock
                && let Some(release) = uv::for_other_pythons(&prefix, machine).pop()
            {
                return Some(Outcome::ForOtherPython(release));
            }
            wheel = reader.read(&key, &prefix);
        }
        Some(Outcome::Fit(ReadWheel {
            wheel: wheel?,
            file_bytes: pin.bytes,
        }))
    }

    fn install_one(&self, pin: &Pin, prefix: &Path, number: usize) -> Result<()> {
        let file = self.tool.write(&format!("pin-{number}.txt"), &pin.line())?;
        let mut command = self.for_wheels(&["install", "--quiet", "--no-deps", "--require-hashes"]);
        command
            .arg("--prefix")
            .arg(prefix)
            .arg("--requirement")
            .arg(file);
        // The pin has been chosen with these in mind.
        command.env_remove("UV_OVERRIDE").env_remove("UV_EXCLUDE");
        self.tool.run(&mut command).map(drop)
    }
}

/// As an old release of uv.
fn knows_no_pylock(error: &anyhow::Error) -> bool {
    let complaint = error.downcast_ref::<ToolComplaint>();
    complaint.is_some_and(|complaint| complaint.said.expose().contains("--format"))
}
