//! PTX versions and architectures: what a module offers, and what an instruction needs.

use crate::Module;

/// The oldest PTX version and architecture that have something.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Requirement {
    pub version: (u32, u32),
    pub architecture: Architecture,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Architecture {
    pub sm: u32,
    /// Written with `a` or `f`: it has features that later architectures may lack.
    pub specific: bool,
}

impl Requirement {
    pub const NONE: Self = Self { version: (1, 0), architecture: Architecture { sm: 10, specific: false } };

    /// From the instruction table's `8.0/90a`, `8.0` or nothing.
    pub(crate) fn from_notation(text: &str) -> Self {
        if text.is_empty() {
            return Self::NONE;
        }
        let (version, architecture) = text.split_once('/').unwrap_or((text, "10"));
        let parsed =
            || Some(Self { version: parse_version(version)?, architecture: Architecture::parse(architecture)? });
        parsed().expect("a test checks the table's requirements")
    }

    /// What it takes to meet both.
    pub(crate) fn and(self, other: Self) -> Self {
        let (a, b) = (self.architecture, other.architecture);
        let architecture = Architecture { sm: a.sm.max(b.sm), specific: a.specific || b.specific };
        Self { version: self.version.max(other.version), architecture }
    }
}

pub(crate) fn parse_version(text: &str) -> Option<(u32, u32)> {
    let (major, minor) = text.split_once('.')?;
    Some((major.parse().ok()?, minor.parse().ok()?))
}

impl Architecture {
    /// From `sm_90a` or `compute_90`.
    pub fn from_target(word: &str) -> Option<Self> {
        Self::parse(word.strip_prefix("sm_").or(word.strip_prefix("compute_"))?)
    }

    fn parse(text: &str) -> Option<Self> {
        let number = text.strip_suffix(['a', 'f']);
        Some(Self { sm: number.unwrap_or(text).parse().ok()?, specific: number.is_some() })
    }

    pub fn covers(self, needed: Self) -> bool {
        self.sm >= needed.sm && (self.specific || !needed.specific)
    }
}

impl std::fmt::Display for Architecture {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "sm_{}{}", self.sm, if self.specific { "a" } else { "" })
    }
}

impl Module {
    /// The one that its `.target` names.
    pub fn architecture(&self) -> Option<Architecture> {
        self.target.iter().find_map(|word| Architecture::from_target(word))
    }
}
