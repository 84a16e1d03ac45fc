//! The Pythons and the C library that an installed wheel says it is for.

use std::sync::Arc;

use super::{Target, Wheel};
use crate::catalog::PythonApi;
use crate::elf::Libc;
use crate::python::Version;

impl Wheel {
    /// The releases in the catalog that an installer would install it on.
    pub fn admitted_pythons(&self) -> Vec<Version> {
        let releases = PythonApi::get().releases().iter().copied();
        releases
            .filter(|python| self.tags.admits(*python) && self.allows(*python))
            .collect()
    }
}

impl Target {
    /// The same installation, with the markers of its requirements read for another release.
    pub fn on_python(&self, release: Version) -> Self {
        let mut target = self.clone();
        for python in Arc::make_mut(&mut target.pythons) {
            python.version = release;
        }
        target
    }

    /// The wheel that installed a file whose owner is known.
    pub fn wheel_of(&self, path: &str) -> Option<&Wheel> {
        let package = self.owner(path).filter(|package| package.tags.is_some())?;
        self.provenance
            .wheels
            .iter()
            .find(|wheel| wheel.name == package.name)
    }

    /// The C library that the wheel is tagged for, if the Python beneath it has the other.
    pub fn foreign_libc(&self, wheel: &Wheel) -> Option<Libc> {
        let tagged = wheel.tags.only_libc()?;
        // Without a base image the Python is a stand-in, which has the C library that the tags ask for.
        if self.machine.promise.is_some() {
            return None;
        }
        let actual = self.pythons.first()?.libc(self)?;
        if actual == tagged { None } else { Some(tagged) }
    }
}
