//! Prints and saves buffers after the launch.

use std::io::{self, Write};
use std::path::Path;

use anyhow::{Context, Result};
use warpcheck_memory::{Allocation, Bytes};

use super::bind::DeviceBuffer;
use super::npy;

const PER_LINE: usize = 16;

impl DeviceBuffer {
    /// Such as `x = [1, 2, ?]`. Each row of a matrix starts a new line.
    pub fn print(&self, out: &mut impl Write) -> io::Result<()> {
        let size = self.layout.element.size;
        let row = self.layout.shape.last().map_or(1, |&side| side as usize);
        let (data, defined) = (self.copy(&self.allocation.data), self.allocation.definedness().map(|it| self.copy(it)));
        write!(out, "{} = [", self.name)?;
        for (index, bytes) in data.chunks(size).enumerate() {
            match index {
                0 => {}
                _ if (index % row).is_multiple_of(PER_LINE) => write!(out, ",\n{:1$}", "", self.name.len() + 4)?,
                _ => write!(out, ", ")?,
            }
            let states = defined.as_ref().map_or(&[][..], |defined| &defined[index * size..][..size]);
            let is_defined = states.iter().all(|&state| state == Allocation::DEFINED);
            write!(out, "{}", if is_defined { self.layout.element.show(bytes) } else { "?".into() })?;
        }
        writeln!(out, "]")
    }

    pub fn save(&self, path: &Path) -> Result<()> {
        let saved = npy::write(path, &self.layout, &self.copy(&self.allocation.data));
        saved.with_context(|| format!("cannot save `{}` to {path:?}", self.name))
    }

    fn copy(&self, bytes: &Bytes) -> Vec<u8> {
        let mut copy = vec![0; self.layout.bytes()];
        bytes.read(0, &mut copy);
        copy
    }
}
