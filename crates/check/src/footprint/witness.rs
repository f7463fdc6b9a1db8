//! Who first touched each byte. Nothing reads these records unless there is a race to explain.

use warpcheck_events::{Geometry, Rewrites};
use warpcheck_simd::{Lanes, Row, each_lane};

use super::Use;
use crate::pattern::{Pattern, Piece};
use crate::report::Side;
use crate::stamp::{Stamp, WarpId};

/// How many scattered lanes, stored values and contesting accesses one host thread records for one allocation.
const SCATTERED_LANES: usize = 1 << 16;
const VALUES: usize = 1 << 17;
const CONTESTS: usize = 1 << 16;
/// How many sightings of one byte one host thread gives.
const SIGHTINGS: usize = 16;

pub struct Witnesses {
    warps_per_block: u64,
    blocks: u64,
    series: Vec<Series>,
    /// The series that an access may continue, by a hash of its site and lanes.
    open: [u32; 32],
    digests: Vec<u32>,
    scattered_lanes: usize,
    contests: usize,
    /// Instructions that have made scattered accesses which were not recorded.
    unrecorded: Vec<(Stamp, Use)>,
}

/// Accesses by one instruction whose warps and offsets advance evenly, as in most loops and grids.
struct Series {
    stamp: Stamp,
    how: Use,
    piece: Piece,
    values: Values,
    count: u32,
    /// The warp, counted through the grid, and the offset: of the latest access, and from one to the next.
    latest: [u64; 2],
    stride: [u64; 2],
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Values {
    Unknown,
    One(u32),
    /// Where the lanes' digests start.
    Each(u32),
}

#[derive(Clone, Copy)]
pub struct Sighting {
    pub side: Side,
    pub how: Use,
    /// The size and digest of what it stored.
    pub value: Option<(u64, u32)>,
}

impl Witnesses {
    pub fn new(geometry: Geometry) -> Witnesses {
        let (warps_per_block, blocks) = (geometry.warps_per_block() as u64, geometry.cluster.count());
        let (series, digests, unrecorded, scattered_lanes, contests) = Default::default();
        Witnesses {
            warps_per_block,
            blocks,
            series,
            open: [u32::MAX; 32],
            digests,
            scattered_lanes,
            contests,
            unrecorded,
        }
    }

    #[inline(always)]
    pub fn wants_values(&self, piece: &Piece) -> bool {
        piece.step == 0 || self.digests.len() < VALUES
    }

    pub fn has_room_for_contest(&mut self) -> bool {
        self.contests += 1;
        self.contests <= CONTESTS
    }

    #[inline(always)]
    pub fn add(&mut self, stamp: Stamp, how: Use, piece: Piece, digests: Option<&Row>) {
        let first = piece.lanes.trailing_zeros();
        let values = match digests {
            None => Values::Unknown,
            Some(digests) if piece.step == 0 => Values::One(digests[first as usize]),
            Some(digests) => {
                let start = self.digests.len() as u32;
                self.digests.extend_from_slice(&digests[first as usize..=piece.lanes.ilog2() as usize]);
                Values::Each(start)
            }
        };
        let block = u64::from(stamp.cluster) * self.blocks + stamp.warp.block() as u64;
        let now = [block * self.warps_per_block + stamp.warp.index() as u64, piece.start];
        let open = &mut self.open[(stamp.site.0 + 5 * first + first / 8) as usize % 32];
        if let Some(series) = self.series.get_mut(*open as usize) {
            let stride = [now[0].wrapping_sub(series.latest[0]), now[1].wrapping_sub(series.latest[1])];
            let shape = |piece: &Piece| (piece.lanes, piece.step, piece.end - piece.start);
            if (series.stamp.site, series.stamp.kind, series.how) == (stamp.site, stamp.kind, how)
                && (shape(&series.piece), series.values) == (shape(&piece), values)
                && (series.count == 1 || series.stride == stride)
                && series.count < u32::MAX
            {
                (series.count, series.latest, series.stride) = (series.count + 1, now, stride);
                return;
            }
        }
        *open = self.series.len() as u32;
        self.series.push(Series { stamp, how, piece, values, count: 1, latest: now, stride: [0; 2] });
    }

    #[inline(never)]
    pub fn add_scattered(
        &mut self,
        stamp: Stamp,
        how: Use,
        pattern: Pattern<'_>,
        lanes: Lanes,
        values: Option<&dyn Rewrites>,
    ) {
        if self.scattered_lanes < SCATTERED_LANES {
            self.scattered_lanes += lanes.count_ones() as usize;
            let digests = values.map(|values| values.digests());
            for lane in each_lane(lanes) {
                let start = pattern.offset(lane);
                let piece = Piece { start, end: start + u64::from(pattern.size), lanes: 1 << lane, step: 0 };
                self.add(stamp, how, piece, digests.as_ref());
            }
        } else if !self.unrecorded.iter().any(|(old, old_how)| (old.site, *old_how) == (stamp.site, how)) {
            self.unrecorded.push((stamp, how));
        }
    }

    /// Adds to `found` who touched each of these bytes, which are in order, and who may have.
    pub fn search(&self, offsets: &[u64], found: &mut [Vec<Sighting>]) {
        let mut counts = vec![[0; 4]; offsets.len()];
        for series in &self.series {
            for back in (0..u64::from(series.count)).rev() {
                let [warp, start] =
                    [0, 1].map(|axis| series.latest[axis].wrapping_sub(series.stride[axis].wrapping_mul(back)));
                let piece = Piece { start, end: start + (series.piece.end - series.piece.start), ..series.piece };
                let first = offsets.partition_point(|&offset| offset < start);
                for at in (first..offsets.len()).take_while(|&at| offsets[at] < piece.end) {
                    let sighting = self.sighting(series, warp, piece.lane_at(offsets[at]));
                    let count = &mut counts[at][series.how as usize];
                    // However many stores agree, one that differs matters.
                    let differs =
                        || sighting.value.is_some() && found[at].iter().all(|old| old.value != sighting.value);
                    if *count < SIGHTINGS || (*count < 2 * SIGHTINGS && differs()) {
                        *count += 1;
                        found[at].push(sighting);
                    }
                }
            }
        }
        for sightings in found {
            let unsure = |&(stamp, how)| Sighting { side: Side { stamp, lane: None }, how, value: None };
            sightings.extend(self.unrecorded.iter().map(unsure));
        }
    }

    fn sighting(&self, series: &Series, warp: u64, lane: usize) -> Sighting {
        let (block, piece) = (warp / self.warps_per_block, series.piece);
        let warp = WarpId::new((block % self.blocks) as usize, (warp % self.warps_per_block) as usize);
        let value = match series.values {
            Values::Unknown => None,
            Values::One(digest) => Some((piece.end - piece.start, digest)),
            Values::Each(start) => {
                Some((piece.step.into(), self.digests[start as usize + lane - piece.lanes.trailing_zeros() as usize]))
            }
        };
        let stamp = Stamp { cluster: (block / self.blocks) as u32, warp, ..series.stamp };
        Sighting { side: Side::new(stamp, lane), how: series.how, value }
    }

    pub fn weight(&self) -> usize {
        size_of::<Witnesses>() + size_of_val(&self.series[..]) + size_of_val(&self.digests[..])
    }
}
