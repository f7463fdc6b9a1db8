//! NumPy's file format.

use std::fs::File;
use std::io::{BufReader, Read};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use npyz::{DType, Endianness, NpyHeader, Order, TypeChar};

use super::argument::Layout;
use super::element::{Class, Element};
use crate::files;

pub fn read(path: &Path) -> Result<(Layout, Vec<u8>)> {
    let mut file = BufReader::new(File::open(path)?);
    let header = NpyHeader::from_reader(&mut file).context("it is not a .npy file")?;
    let DType::Plain(ty) = header.dtype() else { bail!("it holds records, not numbers") };
    let letter = match ty.type_char() {
        TypeChar::Int => 's',
        TypeChar::Uint | TypeChar::Bool => 'u',
        TypeChar::Float => 'f',
        _ => bail!("its type `{ty}` is not an integer or a float"),
    };
    let element: Element = format!("{letter}{}", ty.size_field().saturating_mul(8)).parse()?;
    ensure!(ty.endianness() != Endianness::Big, "it is big-endian; save `a.astype(a.dtype.newbyteorder('<'))`");
    ensure!(header.order() == Order::C, "it is in Fortran order; save `numpy.ascontiguousarray(a)`, or `a.T`");
    let layout = Layout::new(element, header.shape().to_vec())?;
    let mut bytes = Vec::new();
    file.take(layout.bytes() as u64).read_to_end(&mut bytes)?;
    ensure!(bytes.len() == layout.bytes(), "it is cut short: {layout} needs {} bytes", layout.bytes());
    Ok((layout, bytes))
}

/// NumPy has no bf16, which is saved as its bits.
pub fn write(path: &Path, layout: &Layout, bytes: &[u8]) -> Result<()> {
    let letter = match layout.element.class {
        Class::Signed => 'i',
        Class::Unsigned | Class::BrainFloat => 'u',
        Class::Float => 'f',
    };
    let shape: String = layout.shape.iter().map(|side| format!("{side},")).collect();
    let header = format!("{{'descr': '<{letter}{}', 'fortran_order': False, 'shape': ({shape})}}", layout.element.size);
    // With the 10 bytes before it and its newline, the header fills a multiple of 64.
    let header = format!("{header:0$}\n", (header.len() + 11).next_multiple_of(64) - 11);
    let length = u16::try_from(header.len())?.to_le_bytes();
    Ok(files::replace(path, &[b"\x93NUMPY\x01\x00", &length, header.as_bytes(), bytes])?)
}
