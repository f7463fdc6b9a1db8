//! From a handle to its texture or surface, and the reports of one that is neither.

use warpcheck_memory::{Kind, Neighbour};
use warpcheck_ptx::{Base, Instruction, Opcode, Operand, Type};
use warpcheck_report::{Finding, Rule, Unsupported};
use warpcheck_simd::{Lanes, Slot, each_lane};
use warpcheck_texture::{Geometry, Image, Object};

use super::for_lanes;
use crate::code::Role;
use crate::context::{Cx, Stop, first_lane};
use crate::faults::Fault;
use crate::lower::{Builder, Result};

pub(super) struct Handle {
    slot: Slot,
    is_surface: bool,
}

impl Handle {
    pub fn bind(builder: &mut Builder<'_, '_>, instruction: &Instruction, operand: &Operand) -> Result<Handle> {
        let (Operand::Address(address) | Operand::Indexed(address, _)) = operand else { return builder.refuse() };
        let Base::Register(register) = address.base else {
            return Err(Unsupported::new(
                "texture and surface references, which CUDA 12 removed, are not supported; use objects",
            ));
        };
        let is_surface = matches!(instruction.opcode, Opcode::Suld | Opcode::Suq | Opcode::Sured | Opcode::Sust);
        Ok(Handle { slot: builder.source(&Operand::Register(register), Type::B64, Role::Address)?, is_surface })
    }

    /// Runs `body` for each object that the active lanes name, with only its lanes active. It gets `None` after a
    /// fault, which is reported. With a `geometry`, the object's image must fit it.
    pub fn visit(
        &self,
        cx: &mut Cx<'_>,
        geometry: Option<Geometry>,
        mut body: impl FnMut(&mut Cx<'_>, Option<&Object>) -> std::result::Result<(), Stop>,
    ) -> std::result::Result<(), Stop> {
        let mut left = cx.lanes();
        while left != 0 {
            let of = |lane| cx.warp.registers.get64(self.slot, lane);
            let handle = of(first_lane(left));
            let lanes = each_lane(left).fold(0, |lanes, lane| lanes | Lanes::from(of(lane) == handle) << lane);
            left &= !lanes;
            let found = cx.kernel().image.memory.find(handle).filter(|found| found.region.base == handle);
            let object = found.as_ref().and_then(|found| found.description::<Object>());
            let run = |cx: &mut Cx<'_>| {
                let object = self.checked(cx, handle, object, geometry);
                body(cx, object)
            };
            for_lanes(cx, lanes, run).transpose()?;
        }
        Ok(())
    }

    fn checked<'o>(
        &self,
        cx: &mut Cx<'_>,
        handle: u64,
        object: Option<&'o Object>,
        geometry: Option<Geometry>,
    ) -> Option<&'o Object> {
        let Some(object) = object.filter(|object| matches!(object, Object::Surface(_)) == self.is_surface) else {
            self.report_handle(cx, handle);
            return None;
        };
        let fits = if self.is_surface { Geometry::fits_surface } else { Geometry::fits };
        if let Some(geometry) = geometry.filter(|&geometry| !fits(geometry, object.image().geometry)) {
            self.report_geometry(cx, handle, geometry, object.image());
            return None;
        }
        Some(object)
    }

    fn names(&self) -> (&'static str, &'static str) {
        if self.is_surface { ("surface", "Surface") } else { ("texture", "Texture") }
    }

    #[cold]
    fn report_handle(&self, cx: &mut Cx<'_>, handle: u64) {
        let (kind, in_calls) = self.names();
        let region = match cx.kernel().image.memory.nearest(handle) {
            Some(Neighbour { region, offset: 0 }) => Some(region),
            _ => None,
        };
        let destroyed = region.as_ref().filter(|region| region.kind == Kind::Object).and_then(|it| it.freed_at.get());
        let rule = if destroyed.is_some() { Rule::UseAfterFree } else { Rule::ApiError };
        cx.report(Fault::at(rule, cx.pc).because(format!("handle {handle}")), cx.lanes(), |cx, lane| {
            let finding = match destroyed {
                Some(origin) => Finding::error(rule, format!("use of a {kind} object that has been destroyed"))
                    .at(cx.stack(lane), "used here")
                    .at(origin.locations(), "destroyed here")
                    .help(format!(
                        "call cudaDestroy{in_calls}Object only after the kernels that use the object have finished"
                    )),
                None => {
                    let given = region.as_ref().map_or(format!("{handle:#x}"), |region| region.to_string());
                    Finding::error(rule, format!("the kernel needs a {kind} object, and is given {given}"))
                        .at(cx.stack(lane), format!("this is not a {kind} object"))
                        .help(format!(
                            "pass the handle that cudaCreate{in_calls}Object returned, and check that call's status"
                        ))
                }
            };
            finding.at(region.as_ref().map(|region| region.origin.locations()).unwrap_or_default(), "created here")
        });
    }

    #[cold]
    fn report_geometry(&self, cx: &mut Cx<'_>, handle: u64, geometry: Geometry, image: &Image) {
        cx.report(Fault::at(Rule::ApiError, cx.pc), cx.lanes(), |cx, lane| {
            let (kind, asked, actual) = (self.names().0, geometry.name(), image.geometry.name());
            let created = cx.kernel().image.memory.find(handle).map(|object| object.region.origin.locations());
            let help = match image.geometry {
                Geometry::Buffer => "read linear memory with tex1Dfetch".into(),
                _ => format!("use the function for a {actual} {kind}, or create the array in the other shape"),
            };
            Finding::error(Rule::ApiError, format!("{asked} access to a {actual} {kind}"))
                .at(cx.stack(lane), "a GPU reaches no texel here, and reads zeros")
                .at(created.unwrap_or_default(), "created here")
                .help(help)
        });
    }
}
