use fastrand::Rng;
use warpcheck_alu::atomic::Update;
use warpcheck_simd::{ALL_LANES, LANES, Lanes, Level};

use crate::forms::{Form, recording};
use crate::warp::Warp;

const UNTOUCHED: u64 = 0x5a5a_5a5a_5a5a_5a5b;

/// Random bits, with runs of zeros or ones that reach each type's extremes, subnormals and NaNs.
fn awkward(rng: &mut Rng) -> u64 {
    (0..rng.u32(..4)).fold(rng.u64(..), |bits, _| {
        let run = (u64::MAX >> rng.u32(..64)) << rng.u32(..64);
        if rng.bool() { bits | run } else { bits & !run }
    })
}

/// Each lane's results.
fn run(form: &Form, level: Level, lanes: Lanes, seed: u64, with_upper_bits: bool) -> Vec<Vec<u64>> {
    let (mut warp, mut rng) = (form.warp(), Rng::with_seed(seed));
    for lane in 0..LANES {
        for column in &form.operands {
            warp.set(&column.name, lane, awkward(&mut rng));
            if !with_upper_bits {
                warp.set(&column.name, lane, warp.get(&column.name, lane));
            }
        }
        form.results.iter().for_each(|column| warp.set(&column.name, lane, UNTOUCHED));
    }
    warp.registers.activate(lanes);
    warp.decode(level).unwrap().iter().for_each(|kernel| kernel(&mut warp.registers));
    (0..LANES).map(|lane| form.results.iter().map(|column| warp.get(&column.name, lane)).collect()).collect()
}

#[test]
fn levels_agree_and_ignore_the_bits_past_a_registers_width() {
    for (index, form) in recording().iter().enumerate() {
        for seed in (0..4).map(|round| 4 * index as u64 + round) {
            let expected = run(form, Level::PORTABLE, ALL_LANES, seed, false);
            for level in Level::available() {
                assert_eq!(run(form, level, ALL_LANES, seed, true), expected, "{} at {level:?}", form.body);
            }
        }
    }
}

#[test]
fn only_active_lanes_change() {
    for (form, seed) in recording().iter().zip(0..) {
        let some = Rng::with_seed(seed).u32(..);
        let [none, part, all] = [0, some, ALL_LANES].map(|lanes| run(form, Level::best(), lanes, seed, true));
        for lane in 0..LANES {
            assert!(none[lane].iter().all(|&value| UNTOUCHED & value == value && value != 0), "{}", form.body);
            assert_eq!(&part[lane], if some >> lane & 1 == 1 { &all[lane] } else { &none[lane] }, "{}", form.body);
        }
    }
}

/// The 64-bit register `a` after one line has run on it, with `b` as another.
fn after(line: &str, a: u64, b: u64, is_sm_1x: bool) -> u64 {
    let mut warp = Warp::new(&format!(".reg .b64 a, b; .reg .b32 x, y; mov.b64 {{x, y}}, b; {line}"));
    warp.is_sm_1x = is_sm_1x;
    warp.set("a", 0, a);
    warp.set("b", 0, b);
    warp.decode(Level::best()).unwrap().iter().for_each(|kernel| kernel(&mut warp.registers));
    warp.get("a", 0)
}

#[test]
fn a_result_may_be_its_own_operand() {
    let a = 0x1234_5678_9abc_def0_u64;
    assert_eq!(after("mad.lo.u64 a, a, a, a;", a, 0, false), a.wrapping_mul(a).wrapping_add(a));
    assert_eq!(after("add.cc.u64 a, a, a; addc.u64 a, a, a;", a, 0, false), a << 2);
    assert_eq!(after("mov.v2.b32 {x, y}, {y, x}; mov.b64 a, {x, y};", 0, a, false), a.rotate_left(32));
}

#[test]
fn sm_1x_flushes_unasked() {
    let sum = |is_sm_1x| after("add.f32 x, x, y; cvt.u64.u32 a, x;", 0, 1 << 32 | 2, is_sm_1x);
    assert_eq!([sum(false), sum(true)], [3, 0]);
}

#[test]
fn a_form_that_the_card_lacks_is_refused_by_name() {
    for (line, name) in [("add.rn.f32x2 a, a, a;", "add.rn.f32x2"), ("max.abs.f32 x, x, x, x;", "max.abs.f32")] {
        let refusal = Warp::new(&format!(".reg .b64 a; .reg .b32 x; {line}")).decode(Level::best()).err().unwrap();
        assert!(refusal.message.contains(name), "{}", refusal.message);
    }
}

#[test]
fn atomic_updates() {
    let apply = |mnemonic: &str, in_shared, old, b| {
        let warp = Warp::new(&format!(".reg .b64 p; .reg .b32 x; red.{mnemonic} [p], x;"));
        Update::decode(&warp.function.instructions[0]).unwrap().apply(in_shared, old, b, 0)
    };
    assert_eq!([false, true].map(|in_shared| apply("add.f32", in_shared, 1, 2)), [0, 3]);
    assert_eq!([4, 5].map(|old| apply("inc.u32", false, old, 5)), [5, 0]);
    assert_eq!([0, 3, 6].map(|old| apply("dec.u32", false, old, 5)), [5, 2, 5]);
    assert_eq!(["min.s32", "min.u32"].map(|mnemonic| apply(mnemonic, false, 0xffff_ffff, 1)), [0xffff_ffff, 1]);
    assert_eq!(apply("add.noftz.f16x2", false, 0x3c00_0001, 0x3c00_0001), 0x4000_0002);
}
