//! Calls and returns.
//!
//! Each function has rows of its own, so a call saves registers only if it may come back into its caller.
//! Arguments are copied from the caller's frame to the callee's, and results back.

use smallvec::SmallVec;
use warpcheck_ptx::{Instruction, Operand, Type};
use warpcheck_simd::{LANES, Lanes, Row, Slot, each_lane};

use super::{stack, syscall};
use crate::Kernel;
use crate::access::Word;
use crate::code::{Action, FRAME, Pc, Routine, STACK_TOP};
use crate::context::{Cx, Stop, for_each_group};
use crate::lower::{Builder, Result};
use crate::undefined::Source;

/// Where an argument or a result is, with its length in words.
#[derive(Clone, Copy)]
pub(crate) enum Place {
    Rows(Slot, usize),
    /// An offset in the running function's frame.
    Frame(u32, usize),
}

type Value = SmallVec<[Word; 2]>;

impl Place {
    /// The active lanes must share a frame, here and in [`Place::put`].
    pub fn get(self, cx: &mut Cx<'_>) -> Value {
        match self {
            Place::Rows(slot, words) => (0..words).map(|word| cx.register_word(slot.word(word))).collect(),
            Place::Frame(offset, words) => {
                let start = cx.word(FRAME, cx.first_lane()) + offset;
                (0..words as u32).map(|word| cx.warp.local.word(start + 4 * word)).collect()
            }
        }
    }

    pub fn put(self, cx: &mut Cx<'_>, value: &[Word]) {
        let (Place::Rows(_, words) | Place::Frame(_, words)) = self;
        let frame = cx.word(FRAME, cx.first_lane());
        for (index, word) in value.iter().take(words).enumerate() {
            match self {
                Place::Rows(slot, _) => cx.set_register_word(slot.word(index), word),
                Place::Frame(offset, _) => {
                    cx.warp.local.set_word(frame + offset + 4 * index as u32, word, cx.warp.registers.mask());
                }
            }
        }
    }
}

enum Callee {
    Routine(usize),
    Pointer(Slot),
}

pub(crate) struct Call {
    callee: Callee,
    arguments: Vec<Place>,
    results: Vec<Place>,
}

/// What a return restores.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Caller {
    call: Pc,
    frame: u32,
    stack_top: u32,
}

/// Each lane's calls in progress, innermost last. Empty until the warp's first call.
#[derive(Default)]
pub(crate) struct Calls(Vec<Vec<Caller>>);

impl Calls {
    #[inline(always)]
    pub fn is_used(&self) -> bool {
        !self.0.is_empty()
    }

    #[inline(always)]
    pub fn reset(&mut self) {
        self.0.iter_mut().for_each(Vec::clear);
    }

    /// Innermost first.
    pub fn callers(&self, lane: usize) -> impl Iterator<Item = Pc> + '_ {
        const MOST_SHOWN: usize = 16;
        self.frames(lane).take(MOST_SHOWN).map(|(call, _)| call)
    }

    /// Each call with the frame of the function that made it, innermost first.
    pub fn frames(&self, lane: usize) -> impl Iterator<Item = (Pc, u32)> + '_ {
        self.0.get(lane).into_iter().flat_map(|stack| stack.iter().rev().map(|caller| (caller.call, caller.frame)))
    }

    /// See [`Cx::own_site`].
    pub fn own_site(&self, kernel: &Kernel, pc: Pc, lane: usize) -> Pc {
        std::iter::once(pc).chain(self.callers(lane)).find(|&pc| !kernel.routine_at(pc).is_library).unwrap_or(pc)
    }
}

pub(super) fn lower(builder: &mut Builder<'_, '_>, instruction: &Instruction) -> Result<Action> {
    let [Operand::List(results), target, Operand::List(arguments), ..] = &instruction.operands[..] else {
        return builder.refuse();
    };
    let arguments = arguments.iter().map(|argument| builder.place(argument, false)).collect::<Result<_>>()?;
    let results = results.iter().map(|result| builder.place(result, true)).collect::<Result<_>>()?;
    let callee = match *target {
        Operand::Function(function) => match builder.routine_of(function) {
            Some(routine) => Callee::Routine(routine),
            None => return syscall::lower(builder, function, arguments, results),
        },
        _ => Callee::Pointer(builder.control(target, Type::U64)?),
    };
    Ok(Action::Call(Box::new(Call { callee, arguments, results })))
}

impl Call {
    #[inline(never)]
    pub fn enter(&self, cx: &mut Cx<'_>) -> std::result::Result<(), Stop> {
        let routines = &cx.kernel().routines;
        match self.callee {
            Callee::Routine(index) => {
                for_each_group(cx, &[FRAME, STACK_TOP], |cx| self.enter_routine(cx, &routines[index]))
            }
            Callee::Pointer(pointer) => for_each_group(cx, &[FRAME, STACK_TOP, pointer, pointer.word(1)], |cx| {
                let (address, image) = (cx.warp.registers.get64(pointer, cx.first_lane()), &cx.kernel().image);
                let callable = &routines[..routines.len() - 1];
                match callable.iter().find(|routine| image.function_address(routine.function) == address) {
                    Some(routine) => self.enter_routine(cx, routine),
                    None if image.is_foreign_function(address) => {
                        Err(cx.unsupported("a call through a pointer to a function of another module"))
                    }
                    None => {
                        let message = format!("call through the pointer {address:#x}, which is no device function");
                        let help =
                            "take function pointers, and construct objects with virtual functions, in device code";
                        Err(cx.trap(cx.lanes(), message, "called here", help))
                    }
                }
            }),
        }
    }

    fn enter_routine(&self, cx: &mut Cx<'_>, callee: &Routine) -> std::result::Result<(), Stop> {
        let (lanes, lane) = (cx.lanes(), cx.first_lane());
        let caller = Caller { call: cx.pc, frame: cx.word(FRAME, lane), stack_top: cx.word(STACK_TOP, lane) };
        // Even an empty frame takes room, so that endless recursion ends.
        let frame = stack::claim(cx, caller.stack_top + 4, callee.frame_align, callee.frame_bytes.into())?;
        let arguments: SmallVec<[Value; 4]> = self.arguments.iter().map(|place| place.get(cx)).collect();
        if let Some((rows, spill)) = spill_places(cx.kernel().routine_at(cx.pc)) {
            let saved = rows.get(cx);
            spill.put(cx, &saved);
        }
        cx.warp.calls.0.resize_with(LANES, Vec::new);
        each_lane(lanes).for_each(|lane| cx.warp.calls.0[lane].push(caller));
        open_frame(cx, callee, frame);
        callee.parameters.iter().zip(&arguments).for_each(|(place, value)| place.put(cx, value));
        cx.warp.schedule(callee.entry, lanes);
        Ok(())
    }
}

/// A recursive function's rows, and where they are kept while it calls.
fn spill_places(routine: &Routine) -> Option<(Place, Place)> {
    let words = routine.rows.len();
    Some((Place::Rows(Slot(routine.rows.start), words), Place::Frame(routine.spill?, words)))
}

/// Gives the active lanes a frame at this local address, with its variables and unset registers undefined.
#[inline(always)]
pub(crate) fn open_frame(cx: &mut Cx<'_>, routine: &Routine, frame: u32) {
    cx.warp.registers.set(FRAME, Row::splat(frame));
    cx.warp.registers.set(STACK_TOP, Row::splat(frame + routine.frame_bytes));
    if routine.frame_bytes > 0 {
        stack::open(cx, frame, routine.local_bytes, frame + routine.frame_bytes);
    }
    for &(register, slot, rows) in &routine.unset {
        for slot in (0..rows).map(|word| slot.word(word)) {
            cx.warp.registers.set(slot, Row::ZERO);
            if cx.launch.settings.track_undefined {
                let mark = cx.cluster.origins.mark(Source::Register(routine.function, register), None);
                cx.warp.undefined.set(slot, cx.warp.registers.active(), mark);
            }
        }
    }
}

/// Returns the active lanes from the routine with this index, each to its own caller.
#[inline(never)]
pub(crate) fn leave(cx: &mut Cx<'_>, routine: usize) {
    let kernel = cx.kernel();
    let mut left = cx.lanes();
    while let Some(&caller) = each_lane(left).next().and_then(|lane| cx.warp.calls.0[lane].last()) {
        let stacks = &mut cx.warp.calls.0;
        let returning = each_lane(left).filter(|&lane| stacks[lane].pop_if(|it| *it == caller).is_some());
        let lanes: Lanes = returning.fold(0, |lanes, lane| lanes | 1 << lane);
        left &= !lanes;
        cx.warp.registers.activate(lanes);
        let results: SmallVec<[Value; 1]> =
            kernel.routines[routine].results.iter().map(|place| place.get(cx)).collect();
        cx.warp.registers.set(FRAME, Row::splat(caller.frame));
        cx.warp.registers.set(STACK_TOP, Row::splat(caller.stack_top));
        if let Some((rows, spill)) = spill_places(kernel.routine_at(caller.call)) {
            let saved = spill.get(cx);
            rows.put(cx, &saved);
        }
        if let Action::Call(call) = &kernel.ops[caller.call].action {
            call.results.iter().zip(&results).for_each(|(place, value)| place.put(cx, value));
        }
        cx.warp.schedule(caller.call + 1, lanes);
    }
}
