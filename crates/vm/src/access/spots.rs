//! Reads and writes runs of bytes, with their states, in any target.
//!
//! A byte's state is [`Allocation::DEFINED`], or 0 if it was never written. In shared and local memory, the other
//! values name the origin of an undefined value that was stored there.

use warpcheck_memory::Allocation;

use super::{LOCAL_START, Spot, Target};
use crate::context::Cx;

const CHUNK: usize = 256;

/// An object, as reports name it.
pub(crate) struct Described {
    /// Its offset in its target.
    pub start: u64,
    pub name: String,
    /// The value of `Finding::object`.
    pub key: String,
}

impl Cx<'_> {
    pub fn read(&self, spot: Spot, into: &mut [u8]) {
        match (spot.target, self.cluster.memory.data(spot.target)) {
            (Target::Local(lane), _) => self.warp.local.read(false, lane.into(), spot.offset as u32, into),
            (_, data) => data.unwrap_or(&self.launch.parameters).read(spot.offset as usize, into),
        }
    }

    pub fn read_states(&self, spot: Spot, into: &mut [u8]) {
        match (spot.target, self.cluster.memory.states(spot.target)) {
            _ if !self.launch.settings.track_undefined => into.fill(Allocation::DEFINED),
            (Target::Local(lane), _) => self.warp.local.read(true, lane.into(), spot.offset as u32, into),
            (_, Some(states)) => states.read(spot.offset as usize, into),
            (_, None) => into.fill(Allocation::DEFINED),
        }
    }

    /// Stores defined bytes.
    pub fn write(&mut self, spot: Spot, bytes: &[u8]) {
        self.write_data(spot, bytes);
        match (spot.target, self.cluster.memory.states(spot.target)) {
            _ if !self.launch.settings.track_undefined => {}
            (Target::Local(_), _) => self.write_states(spot, &vec![Allocation::DEFINED; bytes.len()]),
            (_, Some(states)) => states.fill(spot.offset as usize, bytes.len(), Allocation::DEFINED),
            (_, None) => {}
        }
    }

    /// Stores bytes and leaves their states as they are.
    pub fn write_data(&mut self, spot: Spot, bytes: &[u8]) {
        if let Target::Local(lane) = spot.target {
            self.warp.local.write(false, lane.into(), spot.offset as u32, bytes);
        } else if let Some(data) = self.cluster.memory.data(spot.target) {
            let at = spot.offset as usize;
            let is_same = || bytes.iter().enumerate().all(|(index, &byte)| data.get::<u8>(at + index) == byte);
            if !(self.cluster.changes.is_watched() && is_same()) {
                self.cluster.changes.note();
            }
            data.write(at, bytes);
        }
    }

    pub fn write_states(&mut self, spot: Spot, states: &[u8]) {
        let is_defined = states.iter().all(|&state| state == Allocation::DEFINED);
        let (memory, at) = (&mut self.cluster.memory, spot.offset as usize);
        match spot.target {
            _ if !self.launch.settings.track_undefined => {}
            Target::Local(lane) => self.warp.local.write(true, lane.into(), spot.offset as u32, states),
            target if is_defined => memory.states(target).into_iter().for_each(|kept| kept.write(at, states)),
            Target::Shared(rank) => {
                memory.doubt(self.launch, rank, spot.offset as u32);
                memory.states(spot.target).into_iter().for_each(|kept| kept.write(at, states));
            }
            target => {
                // An origin means nothing outside its cluster.
                let Some(kept) = memory.allocation(target).and_then(|it| it.track_definedness()) else { return };
                for (at, &state) in (at..).zip(states) {
                    kept.put(at, if state == Allocation::DEFINED { state } else { 0 });
                }
            }
        }
    }

    /// Copies bytes with their states. Bytes that were never written are traced to this instruction.
    pub fn copy(&mut self, from: Spot, to: Spot, len: u64) {
        let mut buffer = [0; CHUNK];
        for done in (0..len).step_by(CHUNK) {
            let (from, to, chunk) = (from.plus(done), to.plus(done), &mut buffer[..CHUNK.min((len - done) as usize)]);
            self.read(from, chunk);
            self.write_data(to, chunk);
            self.read_states(from, chunk);
            if chunk.contains(&0) {
                let state = self.state_of_unwritten(from);
                chunk.iter_mut().filter(|byte| **byte == 0).for_each(|byte| *byte = state);
            }
            self.write_states(to, chunk);
        }
    }

    /// The start of the object that holds `spot`.
    pub fn object_start(&self, spot: Spot) -> Spot {
        match spot.target {
            Target::Shared(_) => Spot { offset: self.launch.shared[self.shared_object(spot)].offset.into(), ..spot },
            Target::Local(_) => Spot { target: Target::Local(0), offset: LOCAL_START.into() },
            Target::Global(_) | Target::Parameters => Spot { offset: 0, ..spot },
        }
    }

    fn shared_object(&self, spot: Spot) -> usize {
        self.launch.shared.partition_point(|object| u64::from(object.offset) <= spot.offset).saturating_sub(1)
    }

    pub fn describe(&self, spot: Spot) -> Described {
        let (name, key) = match (spot.target, self.cluster.memory.allocation(spot.target)) {
            (_, Some(allocation)) => (allocation.region.to_string(), allocation.region.key()),
            (Target::Shared(_), _) => {
                let object = &self.launch.shared[self.shared_object(spot)];
                (object.description.clone(), object.key.clone())
            }
            (Target::Local(_), _) => ("the thread's local memory".into(), "local memory".into()),
            _ => (format!("the kernel's {} bytes of parameters", self.kernel().parameter_bytes()), "parameters".into()),
        };
        Described { start: self.object_start(spot).offset, name, key }
    }
}
