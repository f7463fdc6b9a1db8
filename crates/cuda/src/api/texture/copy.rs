//! Copies to and from arrays, other than those that take a structure.

use warpcheck_device::{Code, Direction, Error, Extent, Place, Result};

use self::End::{Array, Memory};
use super::array::array;
use crate::abi::Handle;
use crate::api::copy::{SYNCHRONOUS, copy, direction};
use crate::call::Cx;
use crate::exports::api;

/// One side of a copy.
#[derive(Clone, Copy)]
pub enum End {
    /// The position's x is in bytes.
    Array(Handle, [u64; 3]),
    Memory(Place),
}

api! {
    fn cudaMemcpy2DToArray(cx, to: Handle, x: u64, y: u64, from: u64, pitch: u64, width: u64, height: u64, kind: u32) {
        rectangle(cx, SYNCHRONOUS, [Array(to, [x, y, 0]), Memory(Place::rows(from, pitch))], [width, height], kind)
    }

    fn cudaMemcpy2DToArrayAsync(
        cx, to: Handle, x: u64, y: u64, from: u64, pitch: u64, width: u64, height: u64, kind: u32, stream: Handle,
    ) {
        rectangle(cx, Some(stream), [Array(to, [x, y, 0]), Memory(Place::rows(from, pitch))], [width, height], kind)
    }

    fn cudaMemcpy2DFromArray(cx, to: u64, pitch: u64, from: Handle, x: u64, y: u64, width: u64, height: u64, kind: u32) {
        rectangle(cx, SYNCHRONOUS, [Memory(Place::rows(to, pitch)), Array(from, [x, y, 0])], [width, height], kind)
    }

    fn cudaMemcpy2DFromArrayAsync(
        cx, to: u64, pitch: u64, from: Handle, x: u64, y: u64, width: u64, height: u64, kind: u32, stream: Handle,
    ) {
        rectangle(cx, Some(stream), [Memory(Place::rows(to, pitch)), Array(from, [x, y, 0])], [width, height], kind)
    }

    fn cudaMemcpy2DArrayToArray(
        cx, to: Handle, to_x: u64, to_y: u64, from: Handle, x: u64, y: u64, width: u64, height: u64, kind: u32,
    ) {
        rectangle(cx, SYNCHRONOUS, [Array(to, [to_x, to_y, 0]), Array(from, [x, y, 0])], [width, height], kind)
    }

    fn cudaMemcpyToArray(cx, to: Handle, x: u64, y: u64, from: u64, size: u64, kind: u32) {
        run(cx, SYNCHRONOUS, [Array(to, [x, y, 0]), Memory(Place::at(from))], size, direction(kind)?)
    }

    fn cudaMemcpyToArrayAsync(cx, to: Handle, x: u64, y: u64, from: u64, size: u64, kind: u32, stream: Handle) {
        run(cx, Some(stream), [Array(to, [x, y, 0]), Memory(Place::at(from))], size, direction(kind)?)
    }

    fn cudaMemcpyFromArray(cx, to: u64, from: Handle, x: u64, y: u64, size: u64, kind: u32) {
        run(cx, SYNCHRONOUS, [Memory(Place::at(to)), Array(from, [x, y, 0])], size, direction(kind)?)
    }

    fn cudaMemcpyFromArrayAsync(cx, to: u64, from: Handle, x: u64, y: u64, size: u64, kind: u32, stream: Handle) {
        run(cx, Some(stream), [Memory(Place::at(to)), Array(from, [x, y, 0])], size, direction(kind)?)
    }

    fn cudaMemcpyArrayToArray(cx, to: Handle, to_x: u64, to_y: u64, from: Handle, x: u64, y: u64, size: u64, kind: u32) {
        run(cx, SYNCHRONOUS, [Array(to, [to_x, to_y, 0]), Array(from, [x, y, 0])], size, direction(kind)?)
    }

    fn cuMemcpyHtoA_v2 | cuMemcpyDtoA_v2(cx, to: Handle, x: u64, from: u64, size: u64) {
        run(cx, SYNCHRONOUS, [Array(to, [x, 0, 0]), Memory(Place::at(from))], size, Direction::Any)
    }

    fn cuMemcpyHtoAAsync_v2(cx, to: Handle, x: u64, from: u64, size: u64, stream: Handle) {
        run(cx, Some(stream), [Array(to, [x, 0, 0]), Memory(Place::at(from))], size, Direction::Any)
    }

    fn cuMemcpyAtoH_v2 | cuMemcpyAtoD_v2(cx, to: u64, from: Handle, x: u64, size: u64) {
        run(cx, SYNCHRONOUS, [Memory(Place::at(to)), Array(from, [x, 0, 0])], size, Direction::Any)
    }

    fn cuMemcpyAtoHAsync_v2(cx, to: u64, from: Handle, x: u64, size: u64, stream: Handle) {
        run(cx, Some(stream), [Memory(Place::at(to)), Array(from, [x, 0, 0])], size, Direction::Any)
    }

    fn cuMemcpyAtoA_v2(cx, to: Handle, to_x: u64, from: Handle, x: u64, size: u64) {
        run(cx, SYNCHRONOUS, [Array(to, [to_x, 0, 0]), Array(from, [x, 0, 0])], size, Direction::Any)
    }
}

/// `ends` are the destination and the source, here and below.
pub fn places(cx: &Cx, ends: [End; 2], extent: Extent, direction: Direction) -> Result<(Place, Place)> {
    let place = |end: End, on_host: Direction| match end {
        Memory(place) => Ok(place),
        Array(..) if direction == on_host => {
            let help = "an array is on the device: correct the direction";
            Err(Error::refused(Code::InvalidDirection, "the direction puts an array on the host", help))
        }
        Array(handle, position) => array(cx, handle)?.place(position, extent),
    };
    Ok((place(ends[0], Direction::ToHost)?, place(ends[1], Direction::ToDevice)?))
}

fn rectangle(cx: &Cx, stream: Option<Handle>, ends: [End; 2], [width, height]: [u64; 2], kind: u32) -> Result {
    let (extent, direction) = (Extent::rows(width, height), direction(kind)?);
    copy(cx, stream, places(cx, ends, extent, direction)?, extent, direction)
}

/// Copies a run of bytes, which goes on from the end of an array's row to the start of the next.
fn run(cx: &Cx, stream: Option<Handle>, mut ends: [End; 2], mut left: u64, direction: Direction) -> Result {
    let row_bytes =
        |end: End| if let Array(handle, _) = end { array(cx, handle).map(|it| it.row_bytes()) } else { Ok(u64::MAX) };
    let rows = [row_bytes(ends[0])?, row_bytes(ends[1])?];
    // All the parts are checked before any is copied.
    let mut parts = Vec::new();
    while left > 0 {
        let room =
            |side: usize| if let Array(_, [x, ..]) = ends[side] { rows[side].saturating_sub(x).max(1) } else { left };
        let width = left.min(room(0)).min(room(1));
        let are_whole_rows = rows.iter().all(|&row| row == width || row == u64::MAX);
        let extent = Extent::rows(width, if are_whole_rows { left / width } else { 1 });
        let packed =
            ends.map(|end| if let Memory(place) = end { Memory(Place::rows(place.address, width)) } else { end });
        parts.push((places(cx, packed, extent, direction)?, extent));
        let done = width * extent.height;
        for (end, row) in ends.iter_mut().zip(rows) {
            match end {
                Array(_, [x, y, _]) => (*x, *y) = ((*x + done) % row, *y + (*x + done) / row),
                Memory(place) => place.address = place.address.wrapping_add(done),
            }
        }
        left -= done;
    }
    parts.into_iter().try_for_each(|(places, extent)| copy(cx, stream, places, extent, direction))
}
