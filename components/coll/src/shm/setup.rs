//! Giving a communicator its board: rank 0 makes the memory, and all ranks have it or none does.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use ferry_core::coll::Call;
use ferry_core::{Error, Host};
use ferry_sys::doorbell::Doorbell;
use ferry_sys::segment::{Handle, Segment};

use super::board::{Board, Geometry};
use super::{MAX_COMMUNICATORS, SLOT_SIZE, WARM_UP};
use crate::algorithms::allgather::allgather;
use crate::algorithms::bcast::binomial;
use crate::parts::Parts;
use crate::team::Team;

/// What the communicators of one process share.
pub struct Resources {
    pub host: Host,
    pub warm_up: u64,
    boards_left: AtomicUsize,
    doorbell: OnceLock<Arc<Doorbell>>,
}

impl Resources {
    pub fn new(host: Host) -> Self {
        let (warm_up, boards) = (host.integer(&WARM_UP) as u64, host.size(&MAX_COMMUNICATORS));
        Self { host, warm_up, boards_left: boards.into(), doorbell: OnceLock::new() }
    }

    fn permit(self: &Arc<Self>) -> Result<Permit, Error> {
        let doorbell = match self.doorbell.get() {
            Some(doorbell) => doorbell.clone(),
            None => Doorbell::new().map(|made| self.doorbell.get_or_init(|| made.into()).clone())?,
        };
        let taken = self.boards_left.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(1));
        taken.map_err(|_| format!("{} is reached", MAX_COMMUNICATORS.name()))?;
        Ok(Permit { doorbell, resources: self.clone() })
    }
}

/// The right to have one board.
pub struct Permit {
    pub doorbell: Arc<Doorbell>,
    resources: Arc<Resources>,
}

impl Drop for Permit {
    fn drop(&mut self) {
        self.resources.boards_left.fetch_add(1, Relaxed);
    }
}

/// Every rank calls this in the same call.
pub async fn share(resources: &Arc<Resources>, call: &Call) -> Option<Board> {
    let (team, host) = (&Team::local(call), resources.host);
    let permit = resources.permit();
    let note = call.scratch(Invitation::LEN);
    // Rank 0 keeps its segment open until the others have attached it.
    let made = (team.rank == 0).then(|| {
        let made = Invitation::make(host, team.size, &permit);
        note.write(&made.as_ref().map_or([0; Invitation::LEN], |(_, invitation)| invitation.to_bytes()));
        made
    });
    binomial(team, note.into(), 0).await;

    let join = |permit: Permit| -> Result<Board, Error> {
        let mut bytes = [0; Invitation::LEN];
        note.read(&mut bytes);
        let mapping = |segment: &Segment, invitation: &Invitation| {
            let geometry = Geometry::new(team.size, invitation.slot, invitation.crowded);
            segment.map(0, geometry.len()).map(|mapping| (mapping, geometry))
        };
        let (mapping, geometry) = match &made {
            Some(Ok((segment, invitation))) => mapping(segment, invitation)?,
            Some(Err(error)) => return Err(error.to_string().into()),
            None => {
                let invitation = Invitation::from_bytes(&bytes).ok_or("rank 0 has none")?;
                if !permit.doorbell.ring(invitation.bell) {
                    return Err("rank 0 is in another network namespace".into());
                }
                mapping(&Segment::attach(&invitation.segment)?, &invitation)?
            }
        };
        Ok(Board::new(mapping, geometry, team.rank, permit))
    };
    let board = permit.and_then(join);

    let (votes, mut joined) = (call.scratch(team.size), vec![0; team.size]);
    votes.slice(team.rank..team.rank + 1).write(&[board.is_ok().into()]);
    allgather(team, None, votes, &Parts::even(team.size, 1, team.size), team.rank).await;
    votes.read(&mut joined);
    let board = board.and_then(|board| match joined.iter().position(|&vote| vote == 0) {
        Some(rank) => Err(format!("rank {rank} has none").into()),
        None => Ok(board),
    });
    match &board {
        Ok(_) => host.log(1, format_args!("a communicator of {} ranks now has shared memory", team.size)),
        Err(why) => host.log(1, format_args!("a communicator goes on without shared memory: {why}")),
    }
    board.ok()
}

/// What rank 0 tells the others. Its settings hold for all.
struct Invitation {
    segment: Handle,
    bell: u64,
    slot: usize,
    crowded: bool,
}

impl Invitation {
    const LEN: usize = Handle::LEN + 3 * 8;

    fn make(host: Host, ranks: usize, permit: &Result<Permit, Error>) -> Result<(Segment, Self), Error> {
        let bell = permit.as_ref().map_err(|error| error.to_string())?.doorbell.name();
        let (slot, crowded) = (host.size(&SLOT_SIZE), host.crowded());
        let segment = Segment::create(Geometry::new(ranks, slot, crowded).len() as u64)?;
        let invitation = Self { segment: segment.handle(), bell, slot, crowded };
        Ok((segment, invitation))
    }

    fn to_bytes(&self) -> [u8; Self::LEN] {
        let mut bytes = [0; Self::LEN];
        let words = [self.bell, self.slot as u64, self.crowded.into()].map(u64::to_le_bytes);
        bytes[..Handle::LEN].copy_from_slice(&self.segment.to_bytes());
        bytes[Handle::LEN..].copy_from_slice(words.as_flattened());
        bytes
    }

    /// All zeros mean that there is no segment.
    fn from_bytes(bytes: &[u8; Self::LEN]) -> Option<Self> {
        let (segment, words) = bytes.split_first_chunk()?;
        let [bell, slot, crowded] = [0, 1, 2].map(|index| u64::from_le_bytes(words.as_chunks().0[index]));
        let segment = Handle::from_bytes(*segment);
        (slot != 0).then_some(Self { segment, bell, slot: slot as usize, crowded: crowded != 0 })
    }
}
