//! Random kernels, with any control flow, against a plain interpreter: whatever lint calls an error must happen.

use std::fmt::Write;

use warpcheck_report::{Rule, Severity};

use crate::{lint, module};

const REGISTERS: usize = 4;
const THREADS: u32 = 32;
const BYTES: u32 = 34;
const MOST_STEPS: usize = 500;

/// Each has a label of its own.
#[derive(Clone, Copy)]
enum Step {
    Thread(usize),
    Argument(usize),
    Add(usize, usize, u32),
    Sum(usize, usize, usize),
    Mask(usize, usize, u32),
    BranchIfLess(usize, u32, usize),
    /// A store to shared memory, with the register as its offset.
    Touch(usize),
}

fn random_steps(rng: &mut fastrand::Rng) -> Vec<Step> {
    let length = rng.usize(4..14);
    let mut steps: Vec<_> =
        (0..rng.usize(2..=REGISTERS)).map(|it| if it == 1 { Step::Argument(it) } else { Step::Thread(it) }).collect();
    for _ in 0..length {
        let [a, b, c] = [(); 3].map(|()| rng.usize(..REGISTERS));
        steps.push(match rng.u32(..9) {
            0 | 1 => Step::Add(a, b, rng.u32(..9)),
            2 => Step::Sum(a, b, c),
            3 => Step::Mask(a, b, rng.u32(..32)),
            4..=6 => Step::BranchIfLess(a, rng.u32(..40), rng.usize(..=length)),
            _ => Step::Touch(a),
        });
    }
    steps
}

fn print(steps: &[Step]) -> String {
    let mut text = format!("KERNEL .reqntid {THREADS}\n.shared .b8 row[{BYTES}]; mov.u32 %r9, row;\n");
    for (index, step) in steps.iter().enumerate() {
        let instruction = match step {
            Step::Thread(d) => format!("mov.u32 %r{d}, %t"),
            Step::Argument(d) => format!("mov.u32 %r{d}, %n"),
            Step::Add(d, a, constant) => format!("add.u32 %r{d}, %r{a}, {constant}"),
            Step::Sum(d, a, b) => format!("add.u32 %r{d}, %r{a}, %r{b}"),
            Step::Mask(d, a, mask) => format!("and.b32 %r{d}, %r{a}, {mask}"),
            Step::BranchIfLess(a, limit, to) => format!("setp.lt.u32 %p1, %r{a}, {limit}; @%p1 bra L{to}"),
            Step::Touch(a) => format!("add.u32 %r8, %r9, %r{a}; st.shared.u8 [%r8], %t"),
        };
        writeln!(text, "L{index}: {instruction};").unwrap();
    }
    text
}

/// The faults of one thread, or `None` if it does not end. An unset register acts as zero.
fn run(steps: &[Step], thread: u32, argument: u32) -> Option<Vec<Rule>> {
    let (mut values, mut unset) = ([0u32; REGISTERS], [true; REGISTERS]);
    let (mut next, mut faults) = (0, Vec::new());
    for _ in 0..MOST_STEPS {
        let Some(&step) = steps.get(next) else { return Some(faults) };
        next += 1;
        match step {
            Step::Thread(d) => (values[d], unset[d]) = (thread, false),
            Step::Argument(d) => (values[d], unset[d]) = (argument, false),
            Step::Add(d, a, constant) => (values[d], unset[d]) = (values[a].wrapping_add(constant), unset[a]),
            Step::Sum(d, a, b) => (values[d], unset[d]) = (values[a].wrapping_add(values[b]), unset[a] || unset[b]),
            Step::Mask(d, a, mask) => (values[d], unset[d]) = (values[a] & mask, unset[a]),
            Step::BranchIfLess(a, limit, to) => {
                faults.extend(unset[a].then_some(Rule::UninitRegister));
                next = if values[a] < limit { to } else { next };
            }
            Step::Touch(a) => {
                faults.extend(unset[a].then_some(Rule::UninitRegister));
                faults.extend((values[a] >= BYTES).then_some(Rule::OutOfBounds));
            }
        }
    }
    None
}

#[test]
fn every_error_happens() {
    let mut confirmed = [0; 2];
    for seed in 0..1500 {
        let steps = random_steps(&mut fastrand::Rng::with_seed(seed));
        let text = module(&print(&steps));
        for finding in lint(&text).into_iter().filter(|finding| finding.severity == Severity::Error) {
            for argument in [1, 7, 100] {
                let Some(faults) = (0..THREADS).map(|it| run(&steps, it, argument)).collect::<Option<Vec<_>>>() else {
                    continue;
                };
                assert!(faults.concat().contains(&finding.rule), "seed {seed}, n = {argument}\n{text}\n{finding:#?}");
                confirmed[usize::from(finding.rule == Rule::OutOfBounds)] += 1;
            }
        }
    }
    assert!(confirmed.iter().all(|&count| count > 50), "too few errors to tell: {confirmed:?}");
}
