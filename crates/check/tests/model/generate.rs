//! Makes random kernels that use a random few of the ways to synchronise.

use fastrand::Rng;
use warpcheck_events::{AccessKind, Async, Barrier, Features, Fence, Order, Queue, Scope, Strength};
use warpcheck_simd::{ALL_LANES, Lanes, Row};

use crate::program::{Grid, Program, SIZE, Space, Step, Transfer, Who};
use crate::reference::Reference;

/// Data lies below this offset, and flags above.
const FLAGS: u32 = SIZE - 64;

struct Generator {
    rng: Rng,
    program: Program,
    reference: Reference,
    cluster: usize,
    /// Accesses mostly come back to these, so that they meet.
    favourites: Vec<(Who, Transfer)>,
}

/// A kernel, and whether its last access races. No other does.
pub fn program(seed: u64) -> (Program, bool) {
    let mut rng = Rng::with_seed(seed);
    let grid = Grid { clusters: rng.usize(1..=3), blocks: 1 + usize::from(rng.u8(..4) == 0), warps: rng.usize(1..=3) };
    let [fences, partial_barriers, warp_barriers, asynchronous] = [(); 4].map(|()| rng.u8(..5) < 2);
    let (grid_fences, async_proxy) = (fences && rng.u8(..4) > 0, asynchronous && rng.bool());
    let features = Features {
        fences,
        grid_fences,
        partial_barriers,
        warp_barriers,
        asynchronous,
        async_proxy,
        global_writes: true,
    };
    let program = Program { grid, features, is_interleaved: rng.bool(), steps: Vec::new() };
    let length = rng.usize(5..70);
    let mut generator = Generator { rng, program, reference: Reference::new(grid), cluster: 0, favourites: Vec::new() };
    for round in 0..length {
        generator.cluster = match generator.program.is_interleaved {
            true => generator.rng.usize(..grid.clusters),
            false => round * grid.clusters / length,
        };
        generator.step();
    }
    let has_race = !seed.is_multiple_of(4) && generator.end_with_race();
    (generator.program, has_race)
}

impl Generator {
    fn pick<T: Copy>(&mut self, items: &[T]) -> T {
        items[self.rng.usize(..items.len())]
    }

    fn push(&mut self, who: Who, step: Step) {
        self.reference.apply(who, &step);
        self.program.steps.push((who, step));
    }

    fn try_access(&mut self, who: Who, transfer: Transfer) -> bool {
        let is_safe = !self.reference.races(who, &transfer);
        if is_safe {
            self.push(who, Step::Access(Box::new(transfer)));
        }
        is_safe
    }

    /// Takes a racy access and drops lanes while it still races, since a race in every lane is too easy to find.
    fn end_with_race(&mut self) -> bool {
        for _ in 0..20 {
            let (mut who, transfer) = self.access();
            if self.reference.races(who, &transfer) {
                for _ in 0..self.pick(&[0, 8]) {
                    let fewer = Who { lanes: who.lanes & self.rng.u32(..), ..who };
                    who = if self.reference.races(fewer, &transfer) { fewer } else { who };
                }
                self.program.steps.push((who, Step::Access(Box::new(transfer))));
                return true;
            }
        }
        false
    }

    fn who(&mut self) -> Who {
        let (one, any) = (1 << self.rng.u32(..32), self.rng.u32(1..));
        let lanes: Lanes = self.pick(&[ALL_LANES, ALL_LANES, ALL_LANES, 1, 1, 0xffff, 0xffff_0000, one, any]);
        let Grid { blocks, warps, .. } = self.program.grid;
        Who { cluster: self.cluster, block: self.rng.usize(..blocks), warp: self.rng.usize(..warps), lanes }
    }

    fn scope(&mut self, may_span_grid: bool) -> Scope {
        let middle = if self.program.grid.blocks > 1 { Scope::Cluster } else { Scope::Block };
        self.pick(&[Scope::Block, middle, Scope::Gpu, Scope::Gpu, Scope::System][..if may_span_grid { 5 } else { 2 }])
    }

    fn mbarrier(&mut self) -> Barrier {
        Barrier::Mbarrier { block: 0, offset: self.pick(&[0, 0, 0, 8]) }
    }

    fn step(&mut self) {
        let (features, who) = (self.program.features, self.who());
        let queue = if features.async_proxy && self.rng.bool() { Queue::Bulk } else { Queue::CpAsync };
        match self.rng.u8(..20) {
            0 | 1 => self.push(who, Step::BlockSync),
            2 | 3 if features.warp_barriers => self.push(who, Step::WarpSync),
            4..=6 if features.partial_barriers => self.partial_barrier(who),
            7..=10 if features.fences => self.half_handover(who),
            11 | 12 if features.asynchronous => {
                let (pending, reads_only) = (self.pick(&[0, 0, 1]), queue == Queue::Bulk && self.rng.bool());
                let steps = [Step::Commit(queue), Step::Wait { queue, pending, reads_only }];
                self.push_most(steps.map(|step| (who, step)));
            }
            13 if features.async_proxy => {
                let (shared, global) = self.pick(&[(true, true), (true, false), (false, true)]);
                self.push(who, Step::Fence(Fence::AsyncProxy { shared, global }));
            }
            _ => {
                _ = (0..8).any(|_| {
                    let (who, transfer) = self.access();
                    self.try_access(who, transfer)
                })
            }
        }
    }

    fn push_most(&mut self, steps: impl IntoIterator<Item = (Who, Step)>) {
        for (who, step) in steps {
            if self.rng.u8(..6) > 0 {
                self.push(who, step);
            }
        }
    }

    fn partial_barrier(&mut self, who: Who) {
        let (Grid { blocks, warps, .. }, other) = (self.program.grid, self.who());
        let (barrier, members) = match self.rng.u8(..6) {
            0 => {
                let all =
                    (0..blocks * warps).map(|at| Who { block: at / warps, warp: at % warps, lanes: ALL_LANES, ..who });
                (Barrier::Cluster, all.collect())
            }
            1 => (Barrier::Named { block: who.block, id: 1 }, vec![who, Who { block: who.block, ..other }]),
            _ => {
                let barrier = self.mbarrier();
                let arrival =
                    if self.rng.u8(..4) == 0 { Step::ArriveAfterCopies(barrier) } else { Step::Arrive(barrier) };
                return self.push_most([
                    (who, arrival),
                    (who, Step::Complete(barrier)),
                    (other, Step::Depart(barrier)),
                ]);
            }
        };
        members.iter().for_each(|&who| self.push(who, Step::Arrive(barrier)));
        self.push(who, Step::Complete(barrier));
        self.push_most(members.into_iter().map(|who| (who, Step::Depart(barrier))));
    }

    /// A release or an acquire through a flag, usually complete.
    fn half_handover(&mut self, who: Who) {
        let (grid_fences, is_release) = (self.program.features.grid_fences, self.rng.bool());
        let (order, kind) = match is_release {
            true => (Order::Release, self.pick(&[AccessKind::Write, AccessKind::Atomic, AccessKind::Reduce])),
            false => (Order::Acquire, self.pick(&[AccessKind::Read, AccessKind::Atomic])),
        };
        let fence = Fence::Memory(self.pick(&[Order::AcquireRelease, order]), self.scope(grid_fences));
        let (order, leader) =
            (self.pick(&[Order::Relaxed, order]), Who { lanes: 1 << who.lanes.trailing_zeros(), ..who });
        let scope = self.scope(grid_fences || order == Order::Relaxed);
        // Each scope has its own flags, so that the flags themselves seldom race.
        let offsets = Row::splat(FLAGS + 8 * scope.min(Scope::Gpu) as u32 + self.pick(&[0, 0, 0, 4]));
        let space = if scope >= Scope::Gpu {
            Space::Global
        } else {
            Space::Shared(who.block * usize::from(scope == Scope::Block))
        };
        let flag =
            Transfer { space, kind, strength: Strength::Strong(order, scope), asynchronous: None, size: 4, offsets };
        let fence = (order == Order::Relaxed).then_some((who, Step::Fence(fence)));
        self.push_most(fence.clone().filter(|_| is_release));
        self.try_access(leader, flag);
        self.push_most(fence.filter(|_| !is_release));
    }

    fn access(&mut self) -> (Who, Transfer) {
        let mut who = self.who();
        if self.favourites.len() < 2 || self.rng.u8(..6) == 0 {
            let place = self.place();
            self.favourites.push((who, place));
        }
        let (earlier, mut transfer) = self.favourites[self.rng.usize(..self.favourites.len())];
        if self.rng.bool() {
            who = Who { cluster: self.cluster, ..earlier };
        }
        let (features, kind) = (self.program.features, self.pick(&[AccessKind::Read, AccessKind::Write]));
        transfer.kind = kind;
        match self.rng.u8(..8) {
            0 | 1 if transfer.size == 4 => {
                // Without grid fences, the checker does not know which other clusters' atomics a read has seen.
                let may_observe =
                    transfer.space != Space::Global || features.grid_fences || self.program.grid.clusters == 1;
                let kinds = [AccessKind::Write, AccessKind::Reduce, AccessKind::Atomic, AccessKind::Read];
                transfer.kind = self.pick(&kinds[..if may_observe { 4 } else { 2 }]);
                transfer.strength = Strength::Strong(Order::Relaxed, self.scope(true));
            }
            2 if features.asynchronous => transfer.asynchronous = Some(Async::Group(Queue::CpAsync)),
            3 if features.async_proxy => {
                let completions = [Async::Group(Queue::Bulk), Async::Bulk(self.mbarrier())];
                transfer.asynchronous = Some(self.pick(&completions));
                (who.lanes, transfer.size) = (1 << who.lanes.trailing_zeros(), self.pick(&[16, 48, 208]));
                transfer.offsets = Row::from_fn(|lane| (transfer.offsets[lane] & !15).min(FLAGS - transfer.size));
            }
            _ => {}
        }
        (who, transfer)
    }

    fn place(&mut self) -> Transfer {
        let size = self.pick(&[1, 2, 4, 4, 4, 4, 8, 16]);
        let (start, pitch, twist) = (self.pick(&[0, 0, 1, 16, 31, 40]), self.pick(&[16, 17, 24]), self.rng.u32(1..32));
        let (shape, mut rng) = (self.rng.u8(..10), self.rng.fork());
        let element = |lane: u32| match shape {
            0 => 0,
            1 => lane / 16,
            2 => lane % 16,
            3 => lane / 16 * pitch + lane % 16,
            4 => 2 * lane,
            5 => lane ^ twist,
            6 => rng.u32(..64),
            _ => lane,
        };
        let mut elements = (0..).map(element);
        let offsets = Row::from_fn(|_| (start + elements.next().unwrap()) * size % FLAGS);
        let block = self.rng.usize(..self.program.grid.blocks);
        let space = self.pick(&[Space::Shared(block), Space::Global]);
        Transfer { space, kind: AccessKind::Read, strength: Strength::Weak, asynchronous: None, size, offsets }
    }
}
