//! The architecture that a version of a module was compiled for.

use std::fmt;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Target {
    pub sm: u32,
    /// Such as `sm_90a`, which runs on no later architecture.
    pub specific: bool,
}

impl Target {
    pub fn of_text(text: &str) -> Self {
        let named = |line: &str| {
            let (code, _comment) = line.split_once("//").unwrap_or((line, ""));
            Self::named(code.split_once(".target")?.1.split_once("sm_")?.1)
        };
        text.lines().find_map(named).unwrap_or_default()
    }

    /// From the part of a name after `sm_` or `compute_`.
    pub fn named(name: &str) -> Option<Self> {
        let (digits, suffix) = name.split_at(name.find(|c: char| !c.is_ascii_digit()).unwrap_or(name.len()));
        Some(Self { sm: digits.parse().ok()?, specific: suffix.starts_with('a') })
    }

    /// Orders targets from best to worst for a device.
    pub fn distance_from(self, device: u32) -> impl Ord + use<> {
        let runs = if self.specific { self.sm == device } else { self.sm <= device };
        (!runs, self.sm.abs_diff(device), self.specific != runs)
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "sm_{}{}", self.sm, if self.specific { "a" } else { "" })
    }
}
