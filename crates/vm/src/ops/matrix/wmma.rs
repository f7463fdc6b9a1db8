//! `wmma`. A load or store is one access by the whole warp for each register, as it is on a GPU.

use smallvec::SmallVec;
use warpcheck_matrix::wmma::{Role, Stored, Wmma};
use warpcheck_matrix::{Kind, Product};
use warpcheck_ptx::{Instruction, Opcode, Operand, Type};
use warpcheck_report::{Finding, Rule, Severity};
use warpcheck_simd::{ALL_LANES, LANES, Row, Slot};

use super::fragment::Fragment;
use super::mma::Operands;
use super::moves::set_register;
use super::{by_whole_warp, kinds, method, shape};
use crate::access::{Address, Payload, Word};
use crate::code::Action;
use crate::context::{Cx, like_first};
use crate::faults::Fault;
use crate::lower::{Builder, Result};

pub(super) fn multiply(builder: &mut Builder<'_, '_>, instruction: &Instruction) -> Result<Action> {
    let shape = shape(builder, instruction)?;
    let kinds @ [d, a, b, c] = match kinds(instruction)[..] {
        [d, c] => [d, Kind::F16, Kind::F16, c],
        [d, a, b, c] if c == d => [d, a, b, c],
        _ => return builder.refuse(),
    };
    let product = Product { a, b, accumulator: if c == d { d } else { Kind::F32 }, method: method(instruction) };
    let roles = [(Role::Accumulator, d), (Role::A, a), (Role::B, b), (Role::Accumulator, c)];
    let matrices = roles.map(|(role, kind)| Stored { shape, role, kind, is_row_major: role != Role::B });
    if !product.exists() || !matrices.iter().all(Stored::exists) || (c != d && c.bits() + d.bits() != 48) {
        return builder.refuse();
    }
    let operands = Operands::bind(builder, &instruction.operands, kinds, matrices.map(|matrix| matrix.rows()))?;
    let (wmma, level) = (Wmma { shape, product }, builder.level());
    Ok(by_whole_warp(move |cx| {
        operands.run(cx, |a, b, c, d| wmma.multiply(level, a, b, c, d), |a, b, c, d| wmma.spread(a, b, c, d));
    }))
}

struct Transfer {
    matrix: Stored,
    fragment: Fragment,
    start: Address,
    /// In elements.
    stride: Slot,
    /// Like `start`, for rows that take each lane's own address.
    own: Address,
    /// For each register, each lane's line and its byte in that line.
    places: Vec<(Row, Row)>,
}

pub(super) fn transfer(builder: &mut Builder<'_, '_>, instruction: &Instruction) -> Result<Action> {
    let is_load = instruction.opcode == Opcode::WmmaLoad;
    let ([first, second, stride @ ..], &[kind]) = (&instruction.operands[..], &kinds(instruction)[..]) else {
        return builder.refuse();
    };
    let (registers, address) = if is_load { (first, second) } else { (second, first) };
    let role = [("a", Role::A), ("b", Role::B)].into_iter().find(|(name, _)| instruction.has(name));
    let role = role.map_or(Role::Accumulator, |(_, role)| role);
    let matrix = Stored { shape: shape(builder, instruction)?, role, kind, is_row_major: instruction.has("row") };
    if !matrix.exists() || !(is_load || role == Role::Accumulator) {
        return builder.refuse();
    }
    let start = builder.address(address, instruction.spaces().next())?;
    let places = |register| {
        let places: [_; LANES] = std::array::from_fn(|lane| matrix.place(register, lane));
        (Row(places.map(|place| place.0 as u32)), Row(places.map(|place| place.1 as u32)))
    };
    let bind = if is_load { Fragment::written } else { Fragment::read };
    let transfer = Transfer {
        matrix,
        fragment: bind(builder, registers, kind, matrix.rows())?,
        stride: match stride.first() {
            Some(stride) => builder.control(stride, Type::U32)?,
            None => builder.constant(matrix.line_length() as u64),
        },
        own: Address { base: builder.result(&Operand::Sink, Type::B64)?, is_wide: true, offset: 0, ..start.clone() },
        start,
        places: (0..matrix.registers()).map(places).collect(),
    };
    Ok(match is_load {
        true => by_whole_warp(
            #[inline(always)]
            move |cx| transfer.load(cx),
        ),
        false => by_whole_warp(
            #[inline(always)]
            move |cx| transfer.store(cx),
        ),
    })
}

impl Transfer {
    #[inline(always)]
    fn load(&self, cx: &mut Cx<'_>) {
        let (origin, words) = (self.origin(cx), self.matrix.register_bytes() / 4);
        for register in 0..self.places.len() {
            self.aim(cx, origin, register);
            let mut payload = Payload::ZERO;
            if words == 1 {
                payload.load::<4>(cx, &self.own, None)
            } else {
                payload.load::<8>(cx, &self.own, None)
            }
            for word in 0..words {
                let loaded = self.arrange(if words == 1 { payload.word(0) } else { payload.register(word, 2) });
                for &slot in self.fragment.0[register * words + word..].iter().step_by(self.places.len() * words) {
                    set_register(cx, slot, &loaded);
                }
            }
        }
    }

    #[inline(always)]
    fn store(&self, cx: &mut Cx<'_>) {
        let origin = self.origin(cx);
        for (register, slots) in self.fragment.0.chunks(self.matrix.register_bytes() / 4).enumerate() {
            self.aim(cx, origin, register);
            let words: SmallVec<[Word; 2]> = slots.iter().map(|&slot| self.arrange(cx.register_word(slot))).collect();
            let payload = Payload::from_registers(&words);
            if slots.len() == 1 {
                payload.store::<4>(cx, &self.own, None)
            } else {
                payload.store::<8>(cx, &self.own, None)
            }
        }
    }

    #[inline(always)]
    fn arrange(&self, word: Word) -> Word {
        Word { value: self.matrix.arrange(&word.value), states: self.matrix.arrange(&word.states) }
    }

    /// The matrix's address, and the bytes from one line to the next.
    fn origin(&self, cx: &mut Cx<'_>) -> (u64, u64) {
        let (lanes, lane, bits) = (cx.lanes(), cx.first_lane(), self.matrix.kind.bits() as u64);
        let (start, pitch) = (self.start.value(cx, lane), u64::from(cx.word(self.stride, lane)) * bits / 8);
        let agree = |slot| like_first(cx.warp.registers.get(slot), lanes);
        let strays = lanes & !(agree(self.start.base) & agree(self.stride));
        if strays != 0 {
            cx.report(Fault::at(Rule::WarpMask, cx.pc), strays, |cx, lane| {
                Finding::error(Rule::WarpMask, "the lanes of a warp give `wmma` different addresses or strides")
                    .at(cx.stack(lane), format!("lanes {strays:#010x} differ from the first"))
                    .help("compute the pointer from the warp's index, not from the thread's")
            });
        }
        // The manual asks for 32 bytes, but CUDA's own guide for 16, which is what an H100's loads can need.
        let align = (self.matrix.line_length() as u64 * bits / 8).min(16);
        if (start | pitch) % align != 0 && (start | pitch) % self.matrix.register_bytes() as u64 == 0 {
            cx.report(Fault::at(Rule::MisalignedAccess, cx.pc), lanes, |cx, lane| {
                let message =
                    format!("each row or column of a `wmma` matrix must start at a multiple of {align} bytes");
                Finding::new(Rule::MisalignedAccess, Severity::Warning, message)
                    .at(cx.stack(lane), format!("the matrix is at {start:#x}, with {pitch} bytes from one to the next"))
                    .help("align the matrix to 32 bytes, and pad its leading dimension to a multiple of 16 bytes")
            });
        }
        (start, pitch)
    }

    #[inline(always)]
    fn aim(&self, cx: &mut Cx<'_>, (start, pitch): (u64, u64), register: usize) {
        let (lines, bytes) = &self.places[register];
        let address = |lane: usize| start.wrapping_add(u64::from(lines[lane]) * pitch + u64::from(bytes[lane]));
        *cx.warp.registers.row_mut(self.own.base) = Row::from_fn(|lane| address(lane) as u32);
        *cx.warp.registers.row_mut(self.own.base.word(1)) = Row::from_fn(|lane| (address(lane) >> 32) as u32);
        cx.warp.undefined.clear(self.own.base, ALL_LANES);
    }
}
