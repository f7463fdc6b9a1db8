//! `wgmma.mma_async`. Each warp computes its own 16 rows when it issues the instruction; `in_flight` and the observer
//! see to it that nothing depends on that.

use warpcheck_events::{AccessKind, Async, Queue};
use warpcheck_matrix::{Descriptor, Kind, Method, Product, Shape, fragment, merge_chunks};
use warpcheck_ptx::{Instruction, Operand, Space, Type};
use warpcheck_simd::{Row, Slot};

use super::fragment::{Doubt, Fragment, Metadata, Rows};
use super::{by_whole_warp, immediate, in_flight, is_sparse, kinds, method, shape};
use crate::access::{Address, Intent, Spot, are_defined};
use crate::code::{Action, Flow, Predicate, Role};
use crate::context::Cx;
use crate::lower::{Builder, Result};

/// A warp's share of A: 16 rows of 32 bytes.
const A_ROWS: usize = 4;

struct Wgmma {
    product: Product,
    a: Factor,
    b: Tile,
    d: Fragment,
    metadata: Option<Metadata>,
    /// `scale-d`: whether the product is added to D.
    accumulates: Predicate,
    /// The bits of A to flip.
    signs: u32,
    /// The blocks that make up B, in the order of [`Product::accumulate`]: a group of columns, and a part of k.
    blocks: Vec<(u32, u32)>,
}

enum Factor {
    Registers(Fragment),
    Shared(Tile),
}

/// A matrix in shared memory.
struct Tile {
    descriptor: Slot,
    is_transposed: bool,
    address: Address,
}

pub(super) fn lower(builder: &mut Builder<'_, '_>, instruction: &Instruction) -> Result<Action> {
    let (Shape { m, n, k }, is_sparse) = (shape(builder, instruction)?, is_sparse(instruction));
    let ([d, a, b, rest @ ..], &[accumulator, left, right]) = (&instruction.operands[..], &kinds(instruction)[..])
    else {
        return builder.refuse();
    };
    let method = if matches!(left, Kind::E4m3 | Kind::E5m2) { Method::Narrow } else { method(instruction) };
    let (product, depth) = (Product { a: left, b: right, accumulator, method }, if is_sparse { 4 } else { 2 });
    if !product.exists() || left == Kind::F64 || m != 64 || n % 8 != 0 || k * left.bits() != 128 * depth {
        return builder.refuse();
    }
    let (metadata, scale, options) = match (is_sparse, rest) {
        (true, [metadata, selector, scale, options @ ..]) => {
            (Some(Metadata::bind(builder, metadata, selector)?), scale, options)
        }
        (false, [scale, options @ ..]) => (None, scale, options),
        _ => return builder.refuse(),
    };
    let options = options.iter().map(|option| immediate(builder, option)).collect::<Result<Vec<_>>>()?;
    let (scales, transposes) = options.split_at(options.len().min(2));
    let is_negated = scales.iter().filter(|&&scale| scale < 0).count() == 1;
    let rows = accumulator.rows(16, n);
    Fragment::read(builder, d, accumulator, rows)?;
    let wgmma = Wgmma {
        product,
        a: match a {
            Operand::Vector(_) => Factor::Registers(Fragment::read(builder, a, left, A_ROWS)?),
            _ => Factor::Shared(Tile::bind(builder, a, transposes.first() == Some(&1))?),
        },
        b: Tile::bind(builder, b, transposes.last() == Some(&1))?,
        d: Fragment::written(builder, d, accumulator, rows)?,
        metadata,
        accumulates: builder.predicate(scale, Role::Control)?,
        signs: if is_negated { left.signs() } else { 0 },
        blocks: (0..n as u32 / 8).flat_map(|group| (0..depth as u32).map(move |part| (group, part))).collect(),
    };
    builder.flow = Flow::Manual;
    Ok(by_whole_warp(
        #[inline(always)]
        move |cx| wgmma.run(cx),
    ))
}

impl Wgmma {
    #[inline(always)]
    fn run(&self, cx: &mut Cx<'_>) {
        let (held, (mut a, a_doubt)) = match &self.a {
            Factor::Registers(a) => (&a.0[..], (a.get(cx), (!a.is_defined(cx)).then(|| a.doubt(cx)))),
            Factor::Shared(tile) => {
                let top = cx.warp.index as u32 % 4 * 2;
                (&[][..], tile.read(cx, &[(top, 0), (top + 1, 0), (top, 1), (top + 1, 1)]))
            }
        };
        for row in &mut a {
            *row = Row::from_fn(|lane| row[lane] ^ self.signs);
        }
        let (b, b_doubt) = self.b.read(cx, &self.blocks);
        let sparsity = self.metadata.as_ref().map(|metadata| metadata.get(cx, self.product.a, A_ROWS));
        // Without `scale-d` the accumulators are not read, and compilers leave them undefined.
        let (accumulates, rows) = (self.accumulates.lanes(&cx.warp.registers) & cx.lanes() != 0, self.d.0.len());
        let mut d = if accumulates { self.d.get(cx) } else { Rows::from_elem(Row::ZERO, rows) };
        let c_doubt = (accumulates && !self.d.is_defined(cx)).then(|| self.d.doubt(cx));

        self.product.accumulate(cx.kernel().image.level, &a, sparsity.as_ref(), &b, &mut d);
        self.d.set(cx, &d);
        if a_doubt.is_some() || b_doubt.is_some() || c_doubt.is_some() {
            let doubts = [(a_doubt, a.len()), (b_doubt, b.len()), (c_doubt, rows)];
            let doubts = doubts.map(|(doubt, rows)| doubt.unwrap_or_else(|| Doubt::none(rows)));
            let doubt = Doubt::of_product(doubts, rows, |a, b, c, d| {
                d.copy_from_slice(c);
                self.product.spread(a, b, d);
            });
            self.d.spoil(cx, &doubt);
        }
        in_flight::issue(cx, held, &self.d.0);
    }
}

impl Tile {
    fn bind(builder: &mut Builder<'_, '_>, descriptor: &Operand, is_transposed: bool) -> Result<Tile> {
        let descriptor = builder.source(descriptor, Type::B64, Role::Address)?;
        let address = Address { base: descriptor, ..builder.unbound_address(Some(Space::Shared)) };
        Ok(Tile { descriptor, is_transposed, address })
    }

    /// These blocks as registers. After a fault they are zeros.
    #[inline(always)]
    fn read(&self, cx: &mut Cx<'_>, blocks: &[(u32, u32)]) -> (Rows, Option<Doubt>) {
        let lane = cx.first_lane();
        let descriptor = Descriptor::from_bits(cx.warp.registers.get64(self.descriptor, lane));
        let mut lines = Vec::with_capacity(blocks.len());
        for &(group, part) in blocks {
            lines.push(descriptor.block(self.is_transposed, group, part));
        }
        let (mut low, mut high) = (u32::MAX, 0);
        for &line in lines.as_flattened() {
            (low, high) = (low.min(line), high.max(line + 16));
        }
        let mut rows = Rows::from_elem(Row::ZERO, blocks.len());
        let start = self.address.range_at(cx, lane, low.into(), (high - low).into(), 16, Intent::Read);
        let Some(start) = start else { return (rows, None) };
        lines.as_flattened_mut().iter_mut().for_each(|line| *line -= low);
        if cx.cluster.observer.is_some() {
            let ranges = merge_chunks(0..high - low, lines.as_flattened().iter().copied());
            cx.announce_ranges(cx.lanes(), start, &ranges, AccessKind::Read, Async::Group(Queue::Wgmma));
        }

        let (data, states) = (cx.cluster.memory.data(start.target), cx.cluster.memory.states(start.target));
        let states = states.filter(|_| cx.launch.settings.track_undefined);
        let mut defined = u128::MAX;
        for (row, lines) in rows.iter_mut().zip(&lines) {
            for (chunk, &line) in row.bytes_mut().as_chunks_mut::<16>().0.iter_mut().zip(lines) {
                let at = start.offset as usize + line as usize;
                *chunk = data.map_or([0; 16], |data| data.get(at));
                defined &= states.map_or(u128::MAX, |states| states.get(at));
            }
            if self.is_transposed {
                *row = fragment::transpose(row);
            }
        }
        (rows, (defined != u128::MAX).then(|| self.doubt(cx, start, &lines)))
    }

    #[cold]
    fn doubt(&self, cx: &mut Cx<'_>, start: Spot, lines: &[[u32; 8]]) -> Doubt {
        let mut doubt = Doubt::none(lines.len());
        for (masks, lines) in doubt.masks.iter_mut().zip(lines) {
            for (chunk, &line) in masks.bytes_mut().as_chunks_mut::<16>().0.iter_mut().zip(lines) {
                let spot = start.plus(line.into());
                cx.read_states(spot, chunk);
                doubt.mark = doubt.mark.or_else(|| cx.find_mark(spot, chunk, |_, _| true));
                *chunk = chunk.map(|state| if are_defined(&[state]) { 0 } else { 0xff });
            }
            if self.is_transposed {
                *masks = fragment::transpose(masks);
            }
        }
        doubt
    }
}
