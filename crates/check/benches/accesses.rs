//! The checker's cost for one warp's access, by shape, with no executor around it.

#[path = "../tests/model/harness.rs"]
mod harness;

use std::time::{Duration, Instant};

use warpcheck_check::Races;
use warpcheck_events::AccessKind::{Read, Reduce, Write};
use warpcheck_events::{
    Access, AccessKind, ClusterObserver, DeviceObserver, Features, Object, Order, Scope, Shape, Site, Strength, Threads,
};
use warpcheck_memory::Memory;
use warpcheck_simd::Row;

const BLOCKS: u64 = 1 << 13;
const WARPS: u64 = 8;

/// Where the lanes of a block's warp start.
type Base = fn(u64, u64) -> u64;

/// One instruction that every warp runs.
struct Instruction {
    kind: AccessKind,
    /// Which allocation, or `None` for shared memory.
    object: Option<usize>,
    shape: Shape,
    offsets: Row,
    span: u64,
    base: Base,
}

fn main() {
    let row = |offset: fn(u32) -> u32| Row::from_fn(|lane| 4 * offset(lane as u32));
    let (contiguous, uniform, rows) = (row(|lane| lane), Row::ZERO, row(|lane| lane / 16 * 64 + lane % 16));
    let (column, gather) = (row(|lane| lane * 9), row(|lane| lane.wrapping_mul(0x9e37_79b1) >> 15));
    let run = |kind, object, offsets: Row, base| {
        let (shape, span) = (harness::shape(&offsets, !0, 4), u64::from(offsets.iter().max().unwrap() + 4));
        Instruction { kind, object, shape, offsets, span, base }
    };
    let own: Base = |block, warp| 128 * (block * WARPS + warp);
    let tile: Base = |block, warp| 1024 * block + 512 * (warp / 4) + 64 * (warp % 4);
    let (slot, word): (Base, Base) = (|_, warp| 128 * warp, |_, warp| 4 * warp);
    let kernels = [
        ("shared read, contiguous", 16, vec![run(Read, None, contiguous, slot)]),
        ("shared read, uniform", 16, vec![run(Read, None, uniform, slot)]),
        ("shared read, rows", 16, vec![run(Read, None, rows, slot)]),
        ("shared atomic, scattered", 16, vec![run(Reduce, None, column, slot)]),
        ("shared write, contiguous", 4, vec![run(Write, None, contiguous, slot)]),
        ("shared write, scattered", 4, vec![run(Write, None, column, word)]),
        ("global read, contiguous", 1, vec![run(Read, Some(0), contiguous, own), run(Read, Some(1), contiguous, own)]),
        ("global read, rows", 1, vec![run(Read, Some(0), rows, tile), run(Read, Some(1), rows, tile)]),
        ("global read, scattered", 1, vec![run(Read, Some(0), gather, |block, warp| 4 * (block * 37 + warp * 4099))]),
        (
            "global write, contiguous",
            1,
            vec![run(Write, Some(0), contiguous, own), run(Write, Some(1), contiguous, own)],
        ),
        ("global read then write", 1, vec![run(Read, Some(0), contiguous, own), run(Write, Some(0), contiguous, own)]),
    ];
    for (name, repeats, instructions) in kernels {
        // The median is not moved by other programs that take the core.
        let mut times = block_times(&instructions, repeats);
        times.sort();
        let accesses = WARPS * repeats * instructions.len() as u64;
        println!("{name:28} {:6.1} ns", times[times.len() / 2].as_nanos() as f64 / accesses as f64);
    }
}

fn block_times(instructions: &[Instruction], repeats: u64) -> Vec<Duration> {
    let memory = Memory::default();
    let allocations = [(); 2].map(|()| harness::allocate(&memory, 1024 * BLOCKS));
    let kernel = harness::kernel(harness::geometry(BLOCKS as usize, 1, WARPS as usize), Features::default(), 4096);
    let mut times = Vec::new();
    let launch = Races::new().launch(harness::task(0, 1, &[]), kernel);
    let mut observer: Box<dyn ClusterObserver> = launch.clone().cluster();
    for block in 0..BLOCKS {
        let start = Instant::now();
        observer.start(block);
        for warp in 0..WARPS {
            for _ in 0..repeats {
                for (site, Instruction { kind, object, shape, offsets, span, base }) in instructions.iter().enumerate()
                {
                    let base = base(block, warp);
                    observer.access(&Access {
                        threads: Threads { block: 0, warp: warp as usize, lanes: !0, site: Site(site as u32) },
                        object: object.map_or(Object::Shared(0), |index| Object::Global(&allocations[index])),
                        kind: *kind,
                        strength: if *kind == Reduce {
                            Strength::Strong(Order::Relaxed, Scope::Gpu)
                        } else {
                            Strength::Weak
                        },
                        asynchronous: None,
                        size: 4,
                        base,
                        end: base + span,
                        offsets,
                        shape: match *shape {
                            Shape::Uniform([low, high]) => Shape::Uniform([base + low, base + high]),
                            Shape::Contiguous([low, high]) => Shape::Contiguous([base + low, base + high]),
                            Shape::Scattered => Shape::Scattered,
                        },
                        rewrites: None,
                    });
                }
            }
        }
        observer.finish();
        times.push(start.elapsed());
    }
    drop(observer);
    assert_eq!(launch.finish(), []);
    times
}
