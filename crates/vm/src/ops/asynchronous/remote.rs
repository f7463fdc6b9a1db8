//! `st.async` and `red.async`: each lane updates a block's shared memory, and counts the bytes on an mbarrier there.

use warpcheck_alu::atomic::Update;
use warpcheck_events::{Async, Order, Scope, Strength};
use warpcheck_ptx::{Instruction, Opcode};
use warpcheck_simd::{Slot, each_lane};

use super::mbarrier;
use super::parcel::{Effect, Parcel};
use super::route::check_same_block;
use crate::access::{Address, Manner};
use crate::code::Action;
use crate::context::{Cx, first_lane};
use crate::lower::{Builder, Result};
use crate::ops::elements;

struct Remote {
    target: Address,
    words: Vec<Slot>,
    mbarrier: Address,
    effect: Effect,
}

pub(super) fn lower(builder: &mut Builder<'_, '_>, instruction: &Instruction) -> Result<Action> {
    let [target, values, mbarrier] = builder.operands(instruction)?;
    let (ty, space) = (builder.ty(instruction)?, instruction.spaces().next());
    let mut words = Vec::new();
    for value in elements(values) {
        let slot = builder.data(value, ty)?;
        words.extend((0..ty.bytes() as usize / 4).map(|word| slot.word(word)));
    }
    if ![1, 2, 4].contains(&words.len()) {
        return builder.refuse();
    }
    let effect = match instruction.opcode {
        Opcode::RedAsync => Effect::Reduce { update: Update::decode(instruction)?, flushes: false },
        _ => Effect::Write,
    };
    let remote =
        Remote { target: builder.address(target, space)?, words, mbarrier: builder.address(mbarrier, space)?, effect };
    Ok(Action::run(move |cx| mbarrier::for_each(cx, &remote.mbarrier, &[], |cx| remote.run(cx))))
}

impl Remote {
    /// For lanes that name one mbarrier.
    fn run(&self, cx: &mut Cx<'_>) {
        let (mbarrier, size) = (mbarrier::find(cx, &self.mbarrier), 4 * self.words.len());
        let words: Vec<_> = self.words.iter().map(|&slot| cx.register_word(slot)).collect();
        let values: Vec<_> = words.iter().map(|word| word.value).collect();
        let strength = match self.effect {
            Effect::Write => Strength::Weak,
            Effect::Reduce { .. } => Strength::Strong(Order::Relaxed, Scope::Cluster),
        };
        self.target.visit(cx, size as u32, self.effect.intent(), |cx, piece| {
            let first = first_lane(piece.lanes);
            check_same_block(cx, first, Some(piece.spot(first)), mbarrier);
            if let Some(mbarrier) = mbarrier {
                let asynchronous = Some(Async::StoreAsync(mbarrier.into()));
                let manner = Manner { kind: self.effect.kind(), strength, asynchronous, size: size as u32 };
                cx.announce(piece, manner, matches!(self.effect, Effect::Write).then_some(&values));
            }
            for lane in each_lane(piece.lanes) {
                let data = words.iter().flat_map(|word| word.value[lane].to_le_bytes()).collect();
                let states = words.iter().flat_map(|word| word.states[lane].to_le_bytes()).collect();
                Parcel::with_states(data, states).deliver(cx, lane, 0..size, piece.spot(lane), self.effect);
            }
        });
        if let Some(mbarrier) = mbarrier {
            mbarrier.deliver(cx, size as u32 * cx.lanes().count_ones());
        }
    }
}
