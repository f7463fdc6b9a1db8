//! Matches arguments to a kernel's parameters, and puts their buffers in device memory.

use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use warpcheck_memory::{Allocation, Kind, Memory, Origin};
use warpcheck_vm::{Kernel, ParameterSlot};

use super::argument::{Argument, Buffer, Layout};
use super::element::Class::{Signed, Unsigned};
use super::element::Element;

const POINTER_SIZE: usize = 8;

#[derive(Default)]
pub struct Bound {
    pub parameters: Vec<u8>,
    pub buffers: Vec<DeviceBuffer>,
}

pub struct DeviceBuffer {
    pub name: String,
    pub layout: Layout,
    pub allocation: Arc<Allocation>,
}

pub fn bind(kernel: &Kernel, arguments: &[Argument], memory: &Memory) -> Result<Bound> {
    let slots = kernel.parameters();
    let mut bound = Bound { parameters: vec![0; kernel.parameter_bytes()], buffers: Vec::new() };
    let mut bind_all = || {
        ensure!(arguments.len() == slots.len(), "expected {} --arg, but got {}", slots.len(), arguments.len());
        for (index, (slot, argument)) in slots.iter().zip(arguments).enumerate() {
            let name = format!("arg{index}");
            let bytes = bound.encode(argument, slot, &name, memory).with_context(|| format!("parameter {index}"))?;
            let (given, size) = (bytes.len(), slot.size);
            ensure!(given == size, "parameter {index} has {size} bytes, but its --arg has {given}");
            bound.parameters[slot.offset..][..size].copy_from_slice(&bytes);
        }
        Ok(())
    };
    if let Err(error) = bind_all() {
        let line = |(index, slot): (_, &ParameterSlot)| format!("\n  {index}: {} {}", type_of(slot), slot.name);
        let list: String = slots.iter().enumerate().map(line).collect();
        bail!("{error:#}\n{} takes{}{list}", kernel.name(), if slots.is_empty() { " no parameters" } else { ":" });
    }
    Ok(bound)
}

/// Such as `.u32`, or `.b8[16]` for a struct.
fn type_of(slot: &ParameterSlot) -> String {
    match slot.size / (slot.ty.bytes() as usize).max(1) {
        1 => format!(".{}", slot.ty.name()),
        count => format!(".{}[{count}]", slot.ty.name()),
    }
}

impl Bound {
    pub fn buffer(&self, name: &str) -> Result<&DeviceBuffer> {
        let names = || self.buffers.iter().map(|buffer| &*buffer.name).collect::<Vec<_>>().join(", ");
        let found = self.buffers.iter().find(|buffer| buffer.name == name);
        found.with_context(|| format!("there is no buffer `{name}`; the buffers are [{}]", names()))
    }

    fn encode(&mut self, argument: &Argument, slot: &ParameterSlot, name: &str, memory: &Memory) -> Result<Vec<u8>> {
        let declared = type_of(slot)[1..].parse::<Element>().ok();
        let bytes = |bits: u64, size: usize| bits.to_le_bytes()[..size].to_vec();
        match argument {
            Argument::Untyped(text) => {
                let hint = || {
                    format!(
                        "its type {} does not say how to read `{text}`; write one, as in `s32:1` or `f32:1`",
                        type_of(slot)
                    )
                };
                Ok(bytes(untyped(text, declared.with_context(hint)?)?, slot.size))
            }
            Argument::Scalar(element, bits) => {
                let clashes = declared.is_some_and(|declared| declared.is_float() && !element.is_float());
                ensure!(!clashes, "it is a float, but its --arg is {element}");
                Ok(bytes(*bits, element.size))
            }
            Argument::Buffer(buffer) => {
                ensure!(!declared.is_some_and(Element::is_float), "it is a float, but its --arg is a buffer");
                Ok(bytes(self.allocate(buffer, name, memory)?, POINTER_SIZE))
            }
            Argument::Struct(fields) => {
                let (mut all, mut alignment) = (Vec::new(), 1);
                for (index, field) in fields.iter().enumerate() {
                    let field = self.encode(field, slot, &format!("{name}_{index}"), memory)?;
                    all.resize(all.len().next_multiple_of(field.len()), 0);
                    alignment = alignment.max(field.len());
                    all.extend(field);
                }
                all.resize(all.len().next_multiple_of(alignment), 0);
                Ok(all)
            }
        }
    }

    /// Gives the buffer's address.
    fn allocate(&mut self, buffer: &Buffer, default_name: &str, memory: &Memory) -> Result<u64> {
        let name = buffer.name.as_deref().unwrap_or(default_name).to_owned();
        ensure!(self.buffer(&name).is_err(), "two buffers are named `{name}`");
        let (layout, contents) = buffer.contents.load(self.buffers.len() as u64)?;
        let allocation = memory.allocate(Kind::Device, layout.bytes() as u64, Some(name.clone()), Origin::default())?;
        if let Some(bytes) = contents {
            allocation.write(0, &bytes);
        }
        let address = allocation.region.base;
        self.buffers.push(DeviceBuffer { name, layout, allocation });
        Ok(address)
    }
}

/// nvcc declares an `int` parameter `.u32`, so an integer of either sign fits.
fn untyped(text: &str, declared: Element) -> Result<u64> {
    let class = match declared.class {
        Signed | Unsigned if text.starts_with('-') => Signed,
        Signed | Unsigned => Unsigned,
        float => float,
    };
    Element { class, ..declared }.parse(text)
}
