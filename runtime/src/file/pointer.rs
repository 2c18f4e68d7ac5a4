//! The shared file pointer, in bytes of the view's stream. It is in memory, and never in a file.
//!
//! The ranks of one host map it. Otherwise rank 0 keeps it, and answers the others from whichever
//! call makes progress.

use std::cell::Cell;
use std::rc::Rc;
use std::sync::atomic::{AtomicU64, Ordering};

use ferry_sys::segment::{self, Mapping, Segment};

use crate::comm::{Channel, Comm, Team};
use crate::constants::ANY_SOURCE;
use crate::engine::task::polling_until;
use crate::error::Result;

/// The tags of a request, which is the distance to advance by, and of its answer. An empty request is the last.
const REQUEST: i32 = 0;
const ANSWER: i32 = 1;
const CHANNEL: Channel = Channel::Partitioned;

pub(super) enum SharedPointer {
    Mapped(Mapping),
    /// On rank 0. Its server, if there are other ranks, holds the other reference.
    Kept(Rc<Cell<u64>>),
    Remote,
}

impl SharedPointer {
    /// A collective call.
    pub async fn new(comm: &Comm, team: &Team, start: u64) -> Result<Self> {
        if comm.size() == 1 {
            return Ok(Self::Kept(Rc::new(start.into())));
        }
        if let Some(mapped) = Self::mapped(comm, team, start).await? {
            return Ok(mapped);
        }
        if comm.rank() != 0 {
            return Ok(Self::Remote);
        }
        let value = Rc::new(Cell::new(start));
        let (served, comm) = (value.clone(), comm.child(comm.context(), comm.group().clone(), None, 0));
        comm.engine.spawn(async move { serve(&comm, &served).await });
        Ok(Self::Kept(value))
    }

    /// Moves the pointer on, and returns where it was. It is lost once a rank has failed.
    pub async fn advance(&self, comm: &Comm, by: u64) -> Result<u64> {
        comm.check()?;
        Ok(match self {
            Self::Mapped(mapping) => {
                let advance = |value: u64| Some(value.saturating_add(by));
                let (Ok(old) | Err(old)) =
                    word(mapping).fetch_update(Ordering::SeqCst, Ordering::SeqCst, advance);
                old
            }
            Self::Kept(value) => value.replace(value.get().saturating_add(by)),
            Self::Remote => {
                // Requests and answers keep their order, so each thread gets its own.
                let answer = comm.engine.post_bytes(comm.from(CHANNEL, 0, ANSWER), size_of::<u64>());
                comm.engine.send_detached(comm.to(CHANNEL, 0, REQUEST), by.to_le_bytes().into());
                comm.health().finish(&answer).await?;
                number(answer.bytes())
            }
        })
    }

    /// Sets the pointer, on rank 0 and while no other rank uses it.
    pub fn set(&self, to: u64) {
        match self {
            Self::Mapped(mapping) => word(mapping).store(to, Ordering::SeqCst),
            Self::Kept(value) => value.set(to),
            Self::Remote => unreachable!("rank 0 always has the pointer"),
        }
    }

    /// Stops serving the pointer, once no rank will use it again.
    pub async fn release(&self, comm: &Comm) {
        if let (Self::Kept(value), 2..) = (self, comm.size()) {
            comm.engine.send_detached(comm.to(CHANNEL, 0, REQUEST), Vec::new());
            polling_until(|| Rc::strong_count(value) == 1).await;
        }
    }

    async fn mapped(comm: &Comm, team: &Team, start: u64) -> Result<Option<Self>> {
        let directory = comm.engine.directory()?;
        let wanted = comm.engine.may_share_memory()
            && comm.group().members().all(|peer| directory.info(peer).is_local);
        let len = size_of::<u64>();
        let made = (wanted && comm.rank() == 0).then(|| Segment::create(len as u64).ok()).flatten();
        let name = made.iter().flat_map(|segment| segment.handle().to_bytes()).map(i64::from).collect();
        let Ok(name) = <[i64; segment::Handle::LEN]>::try_from(team.broadcast(0, name).await?) else {
            return Ok(None);
        };
        let segment =
            made.or_else(|| Segment::attach(&segment::Handle::from_bytes(name.map(|byte| byte as u8))).ok());
        let pointer = segment.as_ref().and_then(|segment| segment.map(0, len).ok()).map(Self::Mapped);
        if let (Some(pointer), 0) = (&pointer, comm.rank()) {
            pointer.set(start);
        }
        let declined = team.any(pointer.is_none()).await?;
        Ok(pointer.filter(|_| !declined))
    }
}

async fn serve(comm: &Comm, value: &Cell<u64>) {
    loop {
        let request = comm.engine.post_bytes(comm.from(CHANNEL, ANY_SOURCE, REQUEST), size_of::<u64>());
        request.clone().done().await;
        let outcome = request.operation().outcome();
        if request.has_failed() || outcome.len == 0 {
            return;
        }
        let old = value.replace(value.get().saturating_add(number(request.bytes())));
        comm.engine.send_detached(comm.to(CHANNEL, outcome.source, ANSWER), old.to_le_bytes().into());
    }
}

fn word(mapping: &Mapping) -> &AtomicU64 {
    // SAFETY: the mapping is one aligned word, which every process uses only as an atomic.
    unsafe { AtomicU64::from_ptr(mapping.start().cast()) }
}

fn number(bytes: &[u8]) -> u64 {
    u64::from_le_bytes(bytes.as_chunks().0[0])
}
