//! Multiply-adds a second on one core, for each SIMD level: `cargo bench -p warpcheck-matrix`.

use std::hint::black_box;
use std::time::{Duration, Instant};

use warpcheck_matrix::{Kind, Method, Product};
use warpcheck_simd::{Level, Row};

fn main() {
    // The name, the types, the method, the tiles of B, and the bits that keep a random factor near 1.
    let forms = [
        ("mma m16n8k16 f32.f16", Kind::F16, Kind::F32, Method::Plain, 1, 0xbfff_bfff),
        ("mma m16n8k16 f16.f16", Kind::F16, Kind::F16, Method::Plain, 1, 0xbfff_bfff),
        ("mma m16n8k32 s32.s8", Kind::S8, Kind::S32, Method::Plain, 1, u32::MAX),
        ("wgmma n128k16 f32.f16", Kind::F16, Kind::F32, Method::Plain, 16, 0xbfff_bfff),
        ("wgmma n128k32 f32.e4m3", Kind::E4m3, Kind::F32, Method::Narrow, 16, 0xbfbf_bfbf),
    ];
    for (name, kind, accumulator, method, tiles, mask) in forms {
        let product = Product { a: kind, b: kind, accumulator, method };
        let mut rng = fastrand::Rng::with_seed(1);
        let mut rows = |count| Vec::from_iter((0..count).map(|_| Row::from_fn(|_| rng.u32(..) & mask)));
        let (a, b) = (rows(4), rows(2 * tiles));
        let multiply_adds = 16 * 8 * tiles * 256 / kind.bits();
        print!("{name:24}");
        for level in Level::available() {
            let mut d = vec![Row::ZERO; tiles * product.tile_rows()];
            // The best of many short batches is the one that no other process interrupted.
            let mut best = Duration::MAX;
            for _ in 0..100 {
                d.fill(Row::ZERO);
                let start = Instant::now();
                (0..32).for_each(|_| product.accumulate(level, black_box(&a), None, black_box(&b), &mut d));
                best = best.min(start.elapsed());
            }
            print!("  {} {:5.2} G", level.name(), (32 * multiply_adds) as f64 / best.as_nanos() as f64);
        }
        println!();
    }
}
