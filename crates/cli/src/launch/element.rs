//! The number types of scalars and buffers.

use std::fmt;
use std::str::FromStr;

use anyhow::{Context, Result, anyhow, ensure};
use half::{bf16, f16};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Element {
    pub class: Class,
    pub size: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Signed,
    Unsigned,
    Float,
    BrainFloat,
}

impl Element {
    /// The bits of a number written as text.
    pub fn parse(self, text: &str) -> Result<u64> {
        let not_one = || format!("`{text}` is not a number of type {self}");
        if self.is_float() {
            // Going through f64 would round twice.
            let value = if self.size == 4 { text.parse::<f32>().map(f64::from) } else { text.parse() };
            let bits = self.encode_float(value.with_context(not_one)?);
            let is_infinite = self.decode_float(bits).is_infinite();
            ensure!(!is_infinite || text.to_lowercase().contains("inf"), "{text} does not fit in {self}");
            return Ok(bits);
        }
        let value = match text.strip_prefix("0x") {
            Some(digits) => i128::from_str_radix(digits, 16),
            None => text.parse(),
        };
        self.encode_integer(value.ok().with_context(not_one)?)
    }

    pub fn encode_integer(self, value: i128) -> Result<u64> {
        if self.is_float() {
            return Ok(self.encode_float(value as f64));
        }
        let bits = 8 * self.size;
        let least = if self.class == Class::Signed { -1 << (bits - 1) } else { 0 };
        ensure!((least..least + (1 << bits)).contains(&value), "{value} does not fit in {self}");
        Ok(value as u64)
    }

    /// A float from 0 to 1, or any integer.
    pub fn random(self, random: &mut fastrand::Rng) -> u64 {
        if self.is_float() { self.encode_float(random.f64()) } else { random.u64(..) }
    }

    pub fn show(self, bytes: &[u8]) -> String {
        let bits = bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte));
        let unused = 64 - 8 * self.size;
        match self.class {
            Class::Unsigned => bits.to_string(),
            Class::Signed => ((bits << unused) as i64 >> unused).to_string(),
            _ if self.size == 8 => format!("{:?}", self.decode_float(bits)),
            _ => format!("{:?}", self.decode_float(bits) as f32),
        }
    }

    pub fn is_float(self) -> bool {
        matches!(self.class, Class::Float | Class::BrainFloat)
    }

    fn encode_float(self, value: f64) -> u64 {
        match (self.class, self.size) {
            (Class::BrainFloat, _) => bf16::from_f64(value).to_bits().into(),
            (_, 2) => f16::from_f64(value).to_bits().into(),
            (_, 4) => (value as f32).to_bits().into(),
            _ => value.to_bits(),
        }
    }

    fn decode_float(self, bits: u64) -> f64 {
        match (self.class, self.size) {
            (Class::BrainFloat, _) => bf16::from_bits(bits as u16).into(),
            (_, 2) => f16::from_bits(bits as u16).into(),
            (_, 4) => f32::from_bits(bits as u32).into(),
            _ => f64::from_bits(bits),
        }
    }
}

impl FromStr for Element {
    type Err = anyhow::Error;

    fn from_str(name: &str) -> Result<Self> {
        let (letters, bits) = name.split_at(name.find(|c: char| c.is_ascii_digit()).unwrap_or(0));
        let class = match (letters, bits) {
            ("s" | "i", "8" | "16" | "32" | "64") => Class::Signed,
            ("u", "8" | "16" | "32" | "64") => Class::Unsigned,
            ("f", "16" | "32" | "64") => Class::Float,
            ("bf", "16") => Class::BrainFloat,
            _ => return Err(anyhow!("`{name}` is not a type: s8 to s64, u8 to u64, f16, bf16, f32 or f64")),
        };
        Ok(Self { class, size: bits.parse::<usize>()? / 8 })
    }
}

impl fmt::Display for Element {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let letters = match self.class {
            Class::Signed => "s",
            Class::Unsigned => "u",
            Class::Float => "f",
            Class::BrainFloat => "bf",
        };
        write!(f, "{letters}{}", 8 * self.size)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn round_trip(ty: &str, text: &str) -> Result<String> {
        let element: Element = ty.parse()?;
        Ok(element.show(&element.parse(text)?.to_le_bytes()[..element.size]))
    }

    #[test]
    fn numbers_keep_their_value() {
        for (ty, text, shown) in [
            ("s8", "-128", "-128"),
            ("u64", "0xffffffffffffffff", "18446744073709551615"),
            ("f32", "0.1", "0.1"),
            ("f32", "16777217.0000000001", "16777218.0"),
            ("f16", "-inf", "-inf"),
            ("bf16", "3", "3.0"),
            ("f64", "1e300", "1e300"),
        ] {
            assert_eq!(round_trip(ty, text).unwrap(), shown);
        }
    }

    #[test]
    fn numbers_that_do_not_fit_are_refused() {
        for (ty, text) in [("s8", "128"), ("u32", "-1"), ("s32", "1.5"), ("f16", "1e5"), ("f32", "1,5"), ("f8", "1")] {
            assert!(round_trip(ty, text).is_err(), "{ty}:{text}");
        }
    }
}
