//! Getting a window's segment, which rank 0 makes.
//!
//! Making, mapping and freeing one takes 60 µs, and over a microsecond for each KiB. So a process keeps a few
//! short ones, and rank 0 offers one again when the same processes make a like window.

use std::collections::VecDeque;
use std::io;
use std::rc::Rc;
use std::sync::atomic::Ordering::{Acquire, Relaxed};

use ferry_core::PeerId;
use ferry_core::osc::{Refusal, Window};
use ferry_sys::segment::{Handle, Mapping, Segment};

use super::control::{Control, Geometry};

const MOST_SPARES: usize = 4;
const LONGEST_SPARE: usize = 4 << 20;
/// A segment that may be offered again holds a descriptor at rank 0, also while it is in use.
const MOST_DESCRIPTORS: usize = 2 * MOST_SPARES;

/// A segment, as one window's ranks use it.
pub struct Shared {
    pub handle: Handle,
    pub mapping: Rc<Mapping>,
    /// Rank 0 keeps it open for as long as others may attach it.
    segment: Option<Segment>,
    permit: Option<Rc<()>>,
    peers: Vec<PeerId>,
    geometry: Geometry,
}

/// Oldest first.
#[derive(Default)]
pub struct Spares {
    all: VecDeque<Shared>,
    /// Counts the descriptors.
    permits: Rc<()>,
}

impl Spares {
    /// For rank 0.
    pub fn offer(&mut self, window: &Window, geometry: &Geometry) -> Result<Shared, Refusal> {
        let suits = |spare: &Shared| {
            (&spare.peers[..], &spare.geometry) == (window.peers(), geometry)
                && Control::header_of(&spare.mapping).users.load(Acquire) == 0
        };
        let shared = match self.take(suits) {
            Some(spare) => {
                // SAFETY: the bytes are in the mapping, and no process is using it.
                unsafe { spare.mapping.start().write_bytes(0, geometry.zeros_len()) };
                Control::header_of(&spare.mapping).is_used.store(true, Relaxed);
                spare
            }
            None => {
                let segment = Segment::create(geometry.len as u64).map_err(no_memory)?;
                segment.populate(0, geometry.records_len() as u64).map_err(no_memory)?;
                let is_kept = geometry.len - geometry.streams_len <= LONGEST_SPARE
                    && Rc::strong_count(&self.permits) <= MOST_DESCRIPTORS;
                Shared {
                    permit: is_kept.then(|| self.permits.clone()),
                    ..Shared::new(segment, window, geometry)?
                }
            }
        };
        Control::header_of(&shared.mapping).is_kept.store(shared.permit.is_some(), Relaxed);
        Ok(shared)
    }

    /// For the other ranks.
    pub fn accept(
        &mut self,
        handle: Handle,
        window: &Window,
        geometry: &Geometry,
    ) -> Result<Shared, Refusal> {
        self.take(|spare| spare.handle == handle).map_or_else(
            || match Segment::attach(&handle) {
                Ok(segment) => Shared::new(segment, window, geometry),
                Err(error) => {
                    Err(Refusal::Unsuitable(format!("cannot attach rank 0's shared memory: {error}")))
                }
            },
            Ok,
        )
    }

    /// Takes that of a window which was closed.
    pub fn keep(&mut self, shared: Shared) {
        if Control::header_of(&shared.mapping).is_kept.load(Relaxed) {
            self.all.push_back(shared);
            self.all.drain(..self.all.len().saturating_sub(MOST_SPARES));
        }
    }

    fn take(&mut self, suits: impl Fn(&Shared) -> bool) -> Option<Shared> {
        self.all.remove(self.all.iter().rposition(suits)?)
    }
}

impl Shared {
    fn new(segment: Segment, window: &Window, geometry: &Geometry) -> Result<Self, Refusal> {
        let mapping = segment.map_aligned(geometry.len, geometry.alignment).map_err(no_memory)?.into();
        let (handle, peers, geometry) = (segment.handle(), window.peers().into(), geometry.clone());
        Ok(Self { handle, mapping, segment: Some(segment), permit: None, peers, geometry })
    }

    /// Each rank takes its own pages now: near its core, and with an error if there are none. They hold zeros.
    pub fn prepare_memory(&self, rank: usize) -> Result<(), Refusal> {
        let Some(&(start, len)) = self.geometry.memory.get(rank) else { return Ok(()) };
        let is_used = Control::header_of(&self.mapping).is_used.load(Relaxed);
        if let Some(segment) = self.segment.as_ref().filter(|_| !is_used) {
            return segment.populate(start as u64, len.max(1) as u64).map_err(no_memory);
        }
        // SAFETY: the bytes are this rank's, in the mapping.
        unsafe { self.mapping.start().add(start).write_bytes(0, len) };
        Ok(())
    }

    /// Once every rank has joined.
    pub fn close_descriptor(&mut self) {
        self.segment.take_if(|_| self.permit.is_none());
    }
}

fn no_memory(error: io::Error) -> Refusal {
    Refusal::NoMemory(format!("cannot get shared memory: {error}"))
}
