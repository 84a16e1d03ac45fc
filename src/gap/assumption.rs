//! What a run takes to be so without proof.

use serde::{Deserialize, Serialize};

use super::Subject;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Assumption {
    pub kind: AssumptionKind,
    pub subject: Subject,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum AssumptionKind {
    /// The system has just what the named tag promises.
    TagPromise,
    /// The named image lies beneath the wheels.
    BaseImage,
    /// The named tool chose the requirements.
    Resolved {
        wheels: usize,
        platform: String,
        is_lock: bool,
    },
    /// The named wheels are for other systems, and work.
    OtherSystems,
    /// An environment's processes get the named variable from the calling shell, or from conda's saved ones.
    Inherited { value: String, is_saved: bool },
    /// The calling shell has no LD_LIBRARY_PATH, and nor do they.
    NoLibraryPath,
    /// Activation adds the named folders to LD_LIBRARY_PATH.
    Activated,
    /// The CPU runs a library that lies only in a `glibc-hwcaps` folder.
    Hwcaps,
    /// The host's GPU driver provides the named libraries.
    FromDriver,
    /// The configuration says that the host provides the named libraries.
    Provided,
    /// The named Python is not in the target, and is an ordinary one.
    OrdinaryPython,
    /// The loader at the path searches the named folders by default.
    DefaultFolders,
    /// Nothing runs `ldconfig` at start.
    NoLdconfig,
    /// Python code loads the named library, under a condition that cannot be decided.
    UndecidedLoad,
    /// The named package loads nothing in the statements that were followed only in part.
    NoHiddenLoad,
    /// The code that the command runs in the named languages works.
    CodeNotFollowed,
}

impl AssumptionKind {
    /// As the JSON knows it.
    pub fn name(&self) -> &'static str {
        match self {
            Self::TagPromise => "tag-promise",
            Self::BaseImage => "base-image",
            Self::Resolved { .. } => "resolved",
            Self::OtherSystems => "other-systems",
            Self::Inherited { .. } => "inherited",
            Self::NoLibraryPath => "no-library-path",
            Self::Activated => "activated",
            Self::Hwcaps => "hwcaps",
            Self::FromDriver => "from-driver",
            Self::Provided => "provided",
            Self::OrdinaryPython => "ordinary-python",
            Self::DefaultFolders => "default-folders",
            Self::NoLdconfig => "no-ldconfig",
            Self::UndecidedLoad => "undecided-load",
            Self::NoHiddenLoad => "no-hidden-load",
            Self::CodeNotFollowed => "code-not-followed",
        }
    }

    /// Whether it is about how Python code was followed, which no user can do anything about.
    pub fn is_about_code(&self) -> bool {
        matches!(self, Self::UndecidedLoad | Self::NoHiddenLoad)
    }
}

impl Assumption {
    pub fn new(kind: AssumptionKind, subject: Subject) -> Self {
        Self { kind, subject }
    }
}
