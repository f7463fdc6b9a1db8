//! The syntax of `--arg`.

use std::fmt;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use anyhow::{Context, Result, ensure};

use super::element::Element;
use super::npy;

const LARGEST_BUFFER: u64 = 4 << 30;

pub const HELP: &str = "\
One for each of the kernel's parameters, in order:
  21   f32:2.5         a number; the parameter's type applies unless one is given
  f32[64]   f32[8,8]   a buffer that nothing has written yet
  f32[64]:0            a buffer filled with a number, with `iota` (0, 1, 2...) or with `random`
  s32[]:3,1,2          a buffer of these numbers
  in.npy               a buffer from a NumPy file
  {f32[64]:0; s32:64}  a struct passed by value, laid out as in C
`NAME=` before a buffer names it for reports, --print and --save";

#[derive(Clone, Debug, PartialEq)]
pub enum Argument {
    /// Takes the type of its parameter.
    Untyped(String),
    Scalar(Element, u64),
    Buffer(Buffer),
    Struct(Vec<Argument>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Buffer {
    pub name: Option<String>,
    pub contents: Contents,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Contents {
    Filled(Layout, Fill),
    File(PathBuf),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Fill {
    Undefined,
    Iota,
    Random,
    /// Repeated to the end.
    Values(Vec<u64>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Layout {
    pub element: Element,
    pub shape: Vec<u64>,
}

impl Argument {
    pub fn files(&self) -> Vec<&Path> {
        match self {
            Argument::Buffer(Buffer { contents: Contents::File(path), .. }) => vec![path],
            Argument::Struct(fields) => fields.iter().flat_map(Argument::files).collect(),
            _ => Vec::new(),
        }
    }
}

impl Layout {
    pub fn new(element: Element, shape: Vec<u64>) -> Result<Self> {
        let bytes = shape.iter().try_fold(element.size as u64, |bytes, &side| bytes.checked_mul(side));
        let layout = Self { element, shape };
        let limit = LARGEST_BUFFER >> 30;
        ensure!(bytes.is_some_and(|bytes| bytes <= LARGEST_BUFFER), "{layout} is larger than the limit of {limit} GiB");
        Ok(layout)
    }

    pub fn count(&self) -> usize {
        self.shape.iter().product::<u64>() as usize
    }

    pub fn bytes(&self) -> usize {
        self.count() * self.element.size
    }
}

impl fmt::Display for Layout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}[{}]", self.element, self.shape.iter().map(u64::to_string).collect::<Vec<_>>().join(","))
    }
}

impl Contents {
    /// The bytes are `None` if they are undefined. `stream` tells the random numbers of different buffers apart.
    pub fn load(&self, stream: u64) -> Result<(Layout, Option<Vec<u8>>)> {
        let (layout, fill) = match self {
            Contents::Filled(layout, fill) => (layout, fill),
            Contents::File(path) => {
                let (layout, bytes) = npy::read(path).with_context(|| format!("cannot read {path:?}"))?;
                return Ok((layout, Some(bytes)));
            }
        };
        let (element, mut random) = (layout.element, fastrand::Rng::with_seed(stream));
        let mut bytes = Vec::new();
        for index in 0..layout.count() {
            let bits = match fill {
                Fill::Undefined => return Ok((layout.clone(), None)),
                Fill::Iota => element.encode_integer(index as i128).context("`iota` counts too far")?,
                Fill::Random => element.random(&mut random),
                Fill::Values(values) => values[index % values.len()],
            };
            bytes.extend_from_slice(&bits.to_le_bytes()[..element.size]);
        }
        Ok((layout.clone(), Some(bytes)))
    }
}

impl FromStr for Argument {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let Some(fields) = text.trim().strip_prefix('{') else { return field(text) };
        let fields = fields.strip_suffix('}').context("the `{` is not closed")?;
        let fields: Vec<_> = fields.trim_end().trim_end_matches(';').split(';').map(field).collect::<Result<_>>()?;
        let is_typed = |field| !matches!(field, &Argument::Untyped(_));
        ensure!(fields.iter().all(is_typed), "each number in a struct needs its type, as in `s32:1`");
        Ok(Argument::Struct(fields))
    }
}

fn field(text: &str) -> Result<Argument> {
    let is_name = |name: &str| name.chars().all(|c| c.is_alphanumeric() || c == '_') && !name.is_empty();
    let (name, text) = match text.trim().split_once('=') {
        Some((name, value)) if is_name(name.trim()) => (Some(name.trim().to_owned()), value.trim()),
        _ => (None, text.trim()),
    };
    if text.ends_with(".npy") {
        return Ok(Argument::Buffer(Buffer { name, contents: Contents::File(text.into()) }));
    }
    let (ty, value) = text.split_once(':').map_or((text, None), |(ty, value)| (ty.trim(), Some(value.trim())));
    let Some((element, shape)) = ty.split_once('[') else {
        let Some(value) = value else { return Ok(Argument::Untyped(text.into())) };
        let element: Element = ty.parse()?;
        return Ok(Argument::Scalar(element, element.parse(value)?));
    };
    let element: Element = element.parse()?;
    let fill = match value {
        None => Fill::Undefined,
        Some("iota") => Fill::Iota,
        Some("random") => Fill::Random,
        Some(list) => Fill::Values(list.split(',').map(|value| element.parse(value.trim())).collect::<Result<_>>()?),
    };
    let side = |side: &str| side.trim().parse().ok().with_context(|| format!("`{side}` is not a length"));
    let shape = match (shape.strip_suffix(']').context("the `[` is not closed")?, &fill) {
        ("", Fill::Values(values)) => vec![values.len() as u64],
        (sides, _) => sides.split(',').map(side).collect::<Result<_>>()?,
    };
    let layout = Layout::new(element, shape)?;
    if let Fill::Values(values) = &fill {
        let (given, count) = (values.len(), layout.count());
        ensure!(given == 1 || given == count, "{layout} takes one number or {count}, not {given}");
    }
    Ok(Argument::Buffer(Buffer { name, contents: Contents::Filled(layout, fill) }))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn bytes_of(text: &str) -> Result<Option<Vec<u8>>> {
        let Argument::Buffer(buffer) = text.parse()? else { panic!("{text} is not a buffer") };
        Ok(buffer.contents.load(0)?.1)
    }

    #[test]
    fn buffers_are_filled_as_written() {
        assert_eq!(bytes_of("x=u8[2,2]:iota").unwrap(), Some(vec![0, 1, 2, 3]));
        assert_eq!(bytes_of("s16[]: -2, 1").unwrap(), Some(vec![0xfe, 0xff, 1, 0]));
        assert_eq!(bytes_of("f16[2]:1").unwrap(), Some(vec![0, 0x3c, 0, 0x3c]));
        assert_eq!(bytes_of("f32[9]").unwrap(), None);
    }

    #[test]
    fn mistakes_are_named() {
        for (text, expected) in [
            ("f32[4", "not closed"),
            ("f32[-1]", "`-1` is not a length"),
            ("float[4]", "`float` is not a type"),
            ("f32[4]:1,5", "one number or 4, not 2"),
            ("u8[300]:iota", "256 does not fit in u8"),
            ("f64[4294967296,4294967296]", "limit of 4 GiB"),
            ("{f32[4]; 4}", "needs its type"),
        ] {
            let message = format!("{:#}", bytes_of(text).unwrap_err());
            assert!(message.contains(expected), "{text}: {message}");
        }
    }
}
