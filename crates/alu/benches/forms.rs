//! Times the common forms, or those named as arguments, at each level. Prints nanoseconds for one warp, and the
//! ratio to `add.s32`.

#[allow(dead_code)]
#[path = "../tests/alu/warp.rs"]
mod warp;

use std::time::Instant;

use warp::Warp;
use warpcheck_simd::{LANES, Level};

const COMMON: &str = "
    add.s32 r, x, y; add.s64 d, a, b; mul.wide.s32 d, x, y; mad.lo.s32 r, x, y, x; mul.lo.s64 d, a, b; shl.b64 d, a, 2;
    cvt.s64.s32 d, x; setp.lt.s32 p, x, y; setp.lt.u64 p, a, b; selp.b32 r, x, y, p; div.u32 r, x, y; rem.s64 d, a, b; rem.u64 d, 1000, 7;
    fma.rn.f32 r, x, y, x; fma.rm.f32 r, x, y, x; max.f32 r, x, y; div.rn.f32 r, x, y; sqrt.rn.f32 r, x;
    cvt.rn.f32.s32 r, x; cvt.rzi.s32.f32 r, x; cvt.rn.f16.f32 h, x; cvt.f32.f16 r, h; fma.rn.f16x2 r, x, y, x;
    fma.rn.bf16x2 r, x, y, x; fma.rn.f64 d, a, b, a; div.rn.f64 d, a, b; ex2.approx.ftz.f32 r, x;
    rcp.approx.ftz.f32 r, x; rsqrt.approx.f32 r, x; sin.approx.f32 r, x";

fn main() {
    let named: String = std::env::args().skip(1).filter(|word| !word.starts_with("--")).collect();
    let levels = Level::available();
    println!("{:36}{}", "", levels.iter().map(|level| format!("{:>16}", level.name())).collect::<String>());
    let units: Vec<_> = levels.iter().map(|&level| nanoseconds("add.s32 r, x, y", level)).collect();
    for line in if named.is_empty() { COMMON } else { &named }.split_terminator(';').map(str::trim) {
        print!("{line:36}");
        for (&level, unit) in levels.iter().zip(&units) {
            let time = nanoseconds(line, level);
            print!("{time:9.1} {:5.1}x", time / unit);
        }
        println!();
    }
}

/// The best of many short rounds, which leaves out the time that other processes take.
fn nanoseconds(line: &str, level: Level) -> f64 {
    const CALLS: u32 = 500;
    let registers = ".reg .b64 a, b, d; .reg .b32 x, y, r; .reg .b16 h; .reg .pred p;";
    let mut warp = Warp::new(&format!("{registers} {line};"));
    let mut rng = fastrand::Rng::with_seed(1);
    for (lane, name) in (0..LANES).flat_map(|lane| ["a", "b", "x", "y", "h"].map(|name| (lane, name))) {
        // An ordinary number in every format.
        warp.set(name, lane, rng.u64(..) & 0x03ff_03ff_03ff_03ff | 0x3c00_3c00_3c00_3c00);
    }
    let kernel = warp.decode(level).expect(line).remove(0);
    let round = |_| {
        let start = Instant::now();
        (0..CALLS).for_each(|_| kernel(&mut warp.registers));
        start.elapsed().as_secs_f64() * 1e9 / f64::from(CALLS)
    };
    (0..50).map(round).fold(f64::INFINITY, f64::min)
}
