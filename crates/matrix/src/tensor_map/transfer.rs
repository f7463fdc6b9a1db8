//! Which bytes a tensor copy moves. Where the manual is silent, this follows `tests/hardware`.

use std::ops::Range;

use super::{Element, Field, MAX_BOX_BYTES, MAX_RANK, TensorMap};
use crate::{Swizzle, merge_chunks};

/// The operands of a tensor copy.
#[derive(Clone, Copy, Debug)]
pub struct Request<'a> {
    /// Innermost first.
    pub coordinates: &'a [i32],
    /// The offsets, in im2col mode. Missing ones are 0.
    pub im2col: Option<&'a [u16]>,
    /// Whether it writes the tensor.
    pub is_store: bool,
}

/// A copy that a GPU answers with an illegal-instruction fault.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{reason}")]
pub struct Illegal {
    pub reason: String,
    pub help: &'static str,
    pub is_misaligned: bool,
}

/// Bytes that are adjacent in the tensor, and in the box before it is swizzled.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Run {
    /// From the start of the box.
    pub offset: u32,
    pub len: u32,
    /// `None` outside the tensor, where a load gives [`TensorMap::fill`] and a store does nothing.
    pub address: Option<u64>,
    /// How many of the last bytes lie past the end of the tensor's row. A store writes whole 16-byte chunks.
    pub spill: u32,
}

#[derive(Clone, Debug)]
pub struct Transfer {
    pub element: Element,
    /// What a load counts towards its mbarrier, overhang included.
    pub bytes: u32,
    /// In order of offset.
    pub runs: Vec<Run>,
    pub swizzle: Swizzle,
}

impl Transfer {
    /// The bytes of shared memory that the box takes, counted from `start`, where it begins.
    pub fn footprint(&self, start: u32) -> Vec<Range<u64>> {
        let end = self.runs.last().map_or(0, |run| run.offset + run.len);
        if end == self.bytes && end.is_multiple_of(self.swizzle.width()) {
            return std::iter::once(0..end.into()).collect();
        }
        let start = start & !127;
        let chunks = self.runs.iter().flat_map(|run| (run.offset & !15..run.offset + run.len).step_by(16));
        merge_chunks(0..end.next_multiple_of(128), chunks.map(|offset| self.swizzle.apply(start + offset) - start))
    }
}

const CHECK_THE_MAP: &str = "check that the address is that of an encoded tensor map, and the one meant for this copy";

macro_rules! require {
    ($condition:expr, $help:expr, $($reason:tt)*) => {
        if !$condition {
            return Err(Illegal { reason: format!($($reason)*), help: $help, is_misaligned: false });
        }
    };
}

/// A position in the tensor. Dimensions past its rank stay at 0.
type Point = [i64; MAX_RANK];

/// Collects a box row by row.
struct Rows {
    address: u64,
    lengths: Point,
    is_store: bool,
    /// In bytes. The first is that of an element or, if interleaved, of a slice of channels.
    strides: [u64; MAX_RANK],
    /// The positions along dimension 0 that one row covers.
    width: i64,
    /// From row to row of the box.
    pitch: u32,
    count: u32,
    runs: Vec<Run>,
}

impl TensorMap {
    /// Any 128 bytes give either an error or a box that is no larger than a multiprocessor's shared memory.
    pub fn transfer(&self, request: &Request<'_>) -> Result<Transfer, Illegal> {
        let element = self.check(request)?;
        let (rank, interleave) = (request.coordinates.len(), self.get(Field::Interleave));
        let unit = if interleave == 0 { u64::from(element.bytes()) } else { 8 << interleave };
        let width = if interleave == 0 { self.get(Field::BoxDim(0)) } else { 1 };
        let row_bytes = (width * unit) as u32;
        require!(
            row_bytes.is_multiple_of(16),
            CHECK_THE_MAP,
            "a row of the box is {row_bytes} bytes, no multiple of 16"
        );

        let mut start = [0; MAX_RANK];
        start.iter_mut().zip(request.coordinates).for_each(|(to, &from)| *to = from.into());
        let first_byte = start[0] * unit as i64;
        if first_byte % 16 != 0 {
            return Err(Illegal {
                reason: format!("the innermost coordinate is {}, which is {first_byte} bytes", start[0]),
                help: "start the box at a multiple of 16 bytes in the innermost dimension",
                is_misaligned: true,
            });
        }
        let mut rows = Rows {
            address: self.get(Field::Address),
            lengths: std::array::from_fn(|i| if i < rank { self.get(Field::GlobalDim(i)) as i64 } else { 1 }),
            is_store: request.is_store,
            strides: std::array::from_fn(|i| if i == 0 { unit } else { self.get(Field::GlobalStride(i - 1)) }),
            width: width as i64,
            // A row that is narrower than the swizzle still takes its whole width.
            pitch: if interleave == 0 { row_bytes.max(self.swizzle().width()) } else { row_bytes },
            count: 0,
            runs: Vec::new(),
        };
        match request.im2col {
            Some(offsets) => self.walk_pixels(rank, start, offsets, &mut rows)?,
            None => self.walk_tile(rank, start, &mut rows)?,
        }
        Ok(Transfer { element, bytes: rows.count * row_bytes, runs: rows.runs, swizzle: self.swizzle() })
    }

    /// The 16 bits that a load repeats outside the tensor. The NaN is one in every floating-point type.
    pub fn fill(&self) -> u16 {
        if self.get(Field::Fill) == 0 { 0 } else { 0x7ff7 }
    }

    fn check(&self, request: &Request<'_>) -> Result<Element, Illegal> {
        let (rank, given) = (self.get(Field::Rank) as usize + 1, request.coordinates.len());
        require!(rank == given, CHECK_THE_MAP, "the copy is {given}-dimensional, but the map is {rank}-dimensional");
        let mode = |is_im2col| if is_im2col { "im2col" } else { "tiled" };
        let (ours, theirs) = (mode(self.get(Field::Mode) == 1), mode(request.im2col.is_some()));
        require!(ours == theirs, CHECK_THE_MAP, "the copy is in {theirs} mode, but the map is for {ours} mode");
        let lowest_rank = if request.im2col.is_some() || self.get(Field::Interleave) != 0 { 3 } else { 1 };
        require!(
            (lowest_rank..=MAX_RANK).contains(&rank)
                && self.get(Field::Interleave) <= 2
                && self.get(Field::Address).is_multiple_of(16),
            CHECK_THE_MAP,
            "the map's rank, interleave or address is not valid"
        );
        require!(
            !request.is_store || request.coordinates.iter().all(|&coordinate| coordinate >= 0),
            "only a load may start before the tensor",
            "a store starts at {:?}",
            request.coordinates
        );
        let reason = || "the map's element type is not valid".into();
        self.element().ok_or_else(|| Illegal { reason: reason(), help: CHECK_THE_MAP, is_misaligned: false })
    }

    fn walk_tile(&self, rank: usize, start: Point, rows: &mut Rows) -> Result<(), Illegal> {
        let is_interleaved = self.get(Field::Interleave) != 0;
        let step = |i| self.get(Field::ElementStride(i));
        // A row covers the channels: dimension 0, or one slice of the last dimension but one.
        let channels = if is_interleaved { rank - 2 } else { 0 };
        let counts: [u64; MAX_RANK] = std::array::from_fn(|i| {
            if i < rank && i != channels { self.get(Field::BoxDim(i)).div_ceil(step(i)) } else { 1 }
        });
        rows.reserve(counts.iter().product())?;
        let (mut point, mut index) = (start, [0; MAX_RANK]);
        loop {
            rows.push(&point);
            let Some(moves) = (0..rank).find(|&i| index[i] + 1 < counts[i]) else { return Ok(()) };
            index[..moves].fill(0);
            point[..moves].copy_from_slice(&start[..moves]);
            index[moves] += 1;
            point[moves] += step(moves) as i64;
        }
    }

    /// Moves a filter's base through its bounding box, and on into the following images.
    fn walk_pixels(&self, rank: usize, mut base: Point, offsets: &[u16], rows: &mut Rows) -> Result<(), Illegal> {
        let first = usize::from(self.get(Field::Interleave) == 0);
        let corner = |field| i64::from(self.get(field) as i16);
        let side = |n: usize| {
            corner(Field::LowerCorner(n))..self.get(Field::GlobalDim(first + n)) as i64 + corner(Field::UpperCorner(n))
        };
        let step = |i| self.get(Field::ElementStride(i)) as i64;
        for n in 0..rank - 2 {
            require!(
                side(n).contains(&base[first + n]),
                "start inside the box that the map's corners give; the im2col offsets are added afterwards",
                "coordinate {} is {}, outside the pixel box's {:?}",
                first + n,
                base[first + n],
                side(n)
            );
        }
        let pixels = self.get(Field::Pixels);
        rows.reserve(pixels)?;
        for _ in 0..pixels {
            let mut point = base;
            point[first..rank - 2 + first].iter_mut().zip(offsets).for_each(|(at, &offset)| *at += i64::from(offset));
            rows.push(&point);
            let moves = (0..rank - 2).find(|&n| base[first + n] + step(first + n) < side(n).end);
            (0..moves.unwrap_or(rank - 2)).for_each(|n| base[first + n] = side(n).start);
            let moves = moves.map_or(rank - 1, |n| first + n);
            base[moves] += step(moves);
        }
        Ok(())
    }
}

impl Rows {
    fn reserve(&mut self, count: u64) -> Result<(), Illegal> {
        let bytes = count * u64::from(self.pitch);
        require!(bytes <= MAX_BOX_BYTES, CHECK_THE_MAP, "the box takes {bytes} bytes, more than all of shared memory");
        self.runs.reserve(count as usize);
        Ok(())
    }

    fn push(&mut self, point: &Point) {
        let is_inside = (1..MAX_RANK).all(|i| (0..self.lengths[i]).contains(&point[i]));
        let before = if is_inside { (-point[0]).clamp(0, self.width) } else { self.width };
        let end = (self.lengths[0] - point[0]).clamp(before, self.width);
        let unit = self.strides[0];
        let origin = (0..MAX_RANK)
            .fold(self.address, |sum, i| sum.wrapping_add((point[i] as u64).wrapping_mul(self.strides[i])));
        let inside = Some(origin.wrapping_add(before as u64 * unit));
        let [before, end, width] = [before, end, self.width].map(|position| position as u32 * unit as u32);
        let spill = if self.is_store { end.next_multiple_of(16) - end } else { 0 };
        let parts = [(0, before, None, 0), (before, end + spill, inside, spill), (end + spill, width, None, 0)];
        for (from, to, address, spill) in parts {
            if from < to {
                self.runs.push(Run { offset: self.count * self.pitch + from, len: to - from, address, spill });
            }
        }
        self.count += 1;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tensor_map::{Tensor, encode_tiled};

    /// 5 rows of 37 bytes, in boxes of 32 by 2.
    fn ragged() -> TensorMap {
        let tensor = Tensor {
            data_type: 0,
            address: 0x1000,
            dimensions: &[37, 5],
            strides: &[48],
            element_strides: &[1, 1],
            interleave: 0,
            swizzle: 0,
            l2_promotion: 0,
            oob_fill: 0,
        };
        encode_tiled(&tensor, &[32, 2]).unwrap()
    }

    fn runs(coordinates: &[i32], is_store: bool) -> Result<Vec<(u32, u32, Option<u64>)>, Illegal> {
        let transfer = ragged().transfer(&Request { coordinates, im2col: None, is_store })?;
        assert_eq!(transfer.bytes, 64);
        Ok(transfer.runs.iter().map(|run| (run.offset, run.len, run.address)).collect())
    }

    #[test]
    fn a_load_stops_at_the_edge_and_a_store_at_the_next_chunk() {
        assert_eq!(runs(&[16, 4], false).unwrap(), [(0, 21, Some(0x10d0)), (21, 11, None), (32, 32, None)]);
        assert_eq!(runs(&[16, 4], true).unwrap(), [(0, 32, Some(0x10d0)), (32, 32, None)]);
        assert_eq!(runs(&[-16, -1], false).unwrap(), [(0, 32, None), (32, 16, None), (48, 16, Some(0x1000))]);
    }

    #[test]
    fn what_the_gpu_refuses_is_illegal() {
        assert!(runs(&[8, 0], false).unwrap_err().reason.contains("innermost coordinate is 8"));
        assert!(runs(&[0, -1], true).unwrap_err().reason.contains("a store starts at"));
        assert!(runs(&[0, 0, 0], false).unwrap_err().reason.contains("map is 2-dimensional"));
    }

    #[test]
    fn wild_maps_give_small_ordered_boxes() {
        let (mut rng, mut accepted) = (fastrand::Rng::with_seed(1), 0);
        for _ in 0..20_000 {
            let mask = rng.choice([0xff, 0x0f, 0x03]).unwrap();
            let mut map = TensorMap(std::array::from_fn(|_| rng.u8(..) & mask));
            map.replace(Field::Address, rng.u64(..) << 4);
            let mut coordinate = |_| rng.choice([0, 0, 16, -16, i32::MIN, i32::MAX]).unwrap();
            let coordinates: Vec<_> = (0..=map.get(Field::Rank)).map(&mut coordinate).collect();
            let im2col = (map.get(Field::Mode) == 1).then_some(&[u16::MAX, 1, 0][..]);
            let Ok(transfer) = map.transfer(&Request { coordinates: &coordinates, im2col, is_store: rng.bool() })
            else {
                continue;
            };
            accepted += 1;
            assert_eq!(transfer.runs.iter().map(|run| run.len).sum::<u32>(), transfer.bytes);
            assert!(transfer.runs.is_sorted_by(|run, next| run.offset + run.len <= next.offset));
            let footprint = transfer.footprint(384);
            assert_eq!(footprint.iter().map(|range| range.end - range.start).sum::<u64>(), transfer.bytes.into());
            assert!(footprint.iter().all(|range| range.end <= MAX_BOX_BYTES));
        }
        assert!(accepted > 500, "{accepted}");
    }
}
