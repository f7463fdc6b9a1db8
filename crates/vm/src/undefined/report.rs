//! Reports an undefined value at its origin.

use warpcheck_report::{Finding, Rule};
use warpcheck_simd::Lanes;

use super::origins::Origin;
use super::{Mark, Source};
use crate::access::Target;
use crate::context::Cx;
use crate::faults::Fault;

/// How an undefined value came to matter.
#[derive(Clone, Copy)]
pub(crate) enum Use {
    Control,
    Address,
    Stored,
    Atomic,
    Printed,
}

impl Use {
    fn label(self) -> &'static str {
        match self {
            Use::Control => "decides a branch here",
            Use::Address => "is part of an address here",
            Use::Stored => "reaches global memory here",
            Use::Atomic => "is updated atomically here",
            Use::Printed => "is printed here",
        }
    }
}

impl Cx<'_> {
    /// Whether a store of this value to global memory is a fault, or only copies what may be padding.
    /// `is_whole` says that the store has no other element and no defined bit.
    pub fn is_fault_to_store(&self, mark: Mark, is_whole: bool) -> bool {
        let Origin { source, computed_at, was_stored } = self.cluster.origins.of(mark);
        match source {
            _ if computed_at.is_some() => true,
            Source::Register(..) => is_whole && !was_stored,
            Source::Memory(..) => false,
            Source::AbsentLane(_) => true,
        }
    }

    #[cold]
    pub fn report_undefined(&mut self, mark: Mark, lanes: Lanes, how: Use) {
        let Origin { source, computed_at, .. } = self.cluster.origins.of(mark);
        let here = self.own_site(crate::context::first_lane(lanes));
        let fault = match source {
            Source::Register(function, register) => {
                let fault = Fault::at(Rule::UninitRegister, computed_at.unwrap_or(here));
                fault.because(format!("{function:?} {register:?}"))
            }
            Source::Memory(load, object) => Fault::at(Rule::UninitMemory, load).because(self.describe(object).key),
            Source::AbsentLane(shuffle) => Fault::at(Rule::WarpMask, shuffle),
        };
        let first = fault.pc;
        self.report(fault, lanes, |cx, lane| {
            let (finding, label) = cx.describe_source(source, mark.detail);
            let (origin, used) = (cx.kernel().stack(first, std::iter::empty()), cx.stack(lane));
            let place = |stack: &[warpcheck_report::Location]| stack.first().map(|it| (it.file.clone(), it.line));
            let finding = match place(&origin) == place(&used) {
                true => finding.at(used, format!("{label}; the value {}", how.label())),
                false => finding.at(origin, label).at(used, format!("the value {}", how.label())),
            };
            let Source::Memory(_, object) = source else { return finding };
            let allocated = cx.cluster.memory.allocation(object.target).map(|it| it.region.origin.locations());
            finding.at(allocated.unwrap_or_default(), "allocated here")
        });
    }

    /// A finding without locations, and the label of its first.
    fn describe_source(&self, source: Source, detail: Option<u32>) -> (Finding, String) {
        match source {
            Source::Register(function, register) => {
                let name = &self.kernel().image.module.functions[function.index()].registers[register.index()].name;
                let finding = Finding::error(Rule::UninitRegister, "use of a variable that this thread never set")
                    .help(
                        "give the variable a value on every path; each thread has its own, so one that another thread \
                     sets must be __shared__",
                    );
                (finding, format!("uses the register `{name}`, which the thread has not written"))
            }
            Source::Memory(_, spot) => {
                let object = self.describe(spot);
                let help = match spot.target {
                    Target::Shared(_) => {
                        "shared memory starts undefined: write these bytes first, or read only those written"
                    }
                    Target::Local(_) => "initialise the variable or array before it is read",
                    _ => "cudaMalloc does not clear memory: cudaMemset it, copy into it, or read only what was written",
                };
                let message = format!("use of uninitialised bytes of {}", object.name);
                let label = match detail.filter(|_| !matches!(spot.target, Target::Local(_))) {
                    Some(offset) => format!("reads offset {offset}, which nothing has written"),
                    None => "reads bytes that nothing has written".into(),
                };
                (Finding { object: Some(object.key), ..Finding::error(Rule::UninitMemory, message).help(help) }, label)
            }
            Source::AbsentLane(_) => {
                let finding = Finding::error(
                    Rule::WarpMask,
                    "use of a value shuffled from a lane that does not take part",
                )
                .help(
                    "let every lane take part, with a neutral value if it has none, or ignore what absent lanes give",
                );
                let lane = detail.map_or("a lane".into(), |lane| format!("lane {lane}"));
                (finding, format!("reads {lane}, which has exited or is not in the mask"))
            }
        }
    }
}
