//! Giving a lane its board: rank 0 makes the memory, and all ranks have it or none does.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use ferry_core::coll::Form;
use ferry_core::{Error, Host, Param, PeerId};
use ferry_sys::doorbell::Doorbell;
use ferry_sys::segment::{Handle, Segment};
use ferry_sys::topology::{Cpus, Level};

use super::levels::Place;
use super::{Board, Geometry, Levels, Memory};
use crate::algorithms::allgather::allgather;
use crate::algorithms::bcast::binomial;
use crate::parts::Parts;
use crate::team::Team;

/// The parameters of boards, whichever component has them.
pub const PARAMS: &[Param] = &[WARM_UP, MAX_COMMUNICATORS, SLOT_SIZE, RANKS_PER_CACHE, RANKS_PER_NODE];

const WARM_UP: Param = Param::integer(
    c"coll_shm_warm_up",
    c"8",
    c"Collective calls of one form that a communicator makes before it is given shared memory for them",
)
.within(0, i32::MAX as i64);
const MAX_COMMUNICATORS: Param = Param::integer(
    c"coll_shm_max_communicators",
    c"64",
    c"How many of a process's communicators may have shared memory at once, for each form of call",
)
.within(0, 1 << 14);
const SLOT_SIZE: Param = Param::size(
    c"coll_shm_slot_size",
    c"128k",
    c"The most that a rank shares in one step. Each rank of a communicator has room for eight times as much",
)
.within(4 << 10, 16 << 20);
const RANKS_PER_CACHE: Param = Param::integer(
    c"coll_shm_ranks_per_cache",
    c"0",
    c"How many consecutive ranks of a host share a last-level cache. With 0, the kernel is asked",
)
.within(0, i32::MAX as i64);
const RANKS_PER_NODE: Param = Param::integer(
    c"coll_shm_ranks_per_node",
    c"0",
    c"How many consecutive ranks of a host share a NUMA node. With 0, the kernel is asked",
)
.within(0, i32::MAX as i64);

/// Looks at a flag before other work gets a turn: a microsecond or two.
const SPINS: u32 = 64;
/// On a smaller board, where the ranks run changes nothing.
const LEAST_PLACED: usize = 5;

/// What the boards of one component share.
pub struct Resources {
    pub host: Host,
    pub warm_up: u64,
    /// For each form of call.
    boards_left: [AtomicUsize; 3],
    doorbell: OnceLock<Arc<Doorbell>>,
    place: OnceLock<Place>,
}

impl Resources {
    /// For a component that has so many `lanes` for each communicator and form.
    pub fn new(host: Host, lanes: usize) -> Arc<Self> {
        let boards_left = [lanes * host.size(&MAX_COMMUNICATORS); 3].map(AtomicUsize::new);
        let (doorbell, place) = Default::default();
        Arc::new(Self { host, warm_up: host.integer(&WARM_UP) as u64, boards_left, doorbell, place })
    }

    fn permit(self: &Arc<Self>, form: Form) -> Result<Permit, Error> {
        let doorbell = match self.doorbell.get() {
            Some(doorbell) => doorbell.clone(),
            None => Doorbell::new().map(|made| self.doorbell.get_or_init(|| made.into()).clone())?,
        };
        let taken =
            self.boards_left[form as usize].fetch_update(Relaxed, Relaxed, |left| left.checked_sub(1));
        taken.map_err(|_| format!("{} is reached", MAX_COMMUNICATORS.name()))?;
        Ok(Permit { doorbell, resources: self.clone(), form })
    }
}

/// This process, as a member of some communicator.
pub struct Member {
    pub resources: Arc<Resources>,
    pub process: PeerId,
}

impl Member {
    /// Where it runs. Processes that are not bound to one cache or node count as sharing one.
    fn place(&self) -> Place {
        let host = self.resources.host;
        let found = self.resources.place.get_or_init(|| {
            let binding = Cpus::binding().unwrap_or_default();
            let [cache, node] = [Level::L3Cache, Level::Numa].map(|level| level.holding(&binding)?.first());
            Place { cache: cache.unwrap_or(u32::MAX), node: node.unwrap_or(u32::MAX) }
        });
        let given =
            |param| host.peer(self.process).placement.local_rank.checked_div(host.integer(param) as u32);
        Place {
            cache: given(&RANKS_PER_CACHE).unwrap_or(found.cache),
            node: given(&RANKS_PER_NODE).unwrap_or(found.node),
        }
    }
}

/// The right to have one board.
pub struct Permit {
    pub doorbell: Arc<Doorbell>,
    pub resources: Arc<Resources>,
    form: Form,
}

impl Drop for Permit {
    fn drop(&mut self) {
        self.resources.boards_left[self.form as usize].fetch_add(1, Relaxed);
    }
}

/// Every rank of `team` calls this in the same call.
pub async fn share(member: &Member, team: &Team<'_>) -> Option<Board> {
    let (call, host) = (team.call, member.resources.host);
    let permit = member.resources.permit(call.form());
    let note = call.scratch(Invitation::LEN);
    // Rank 0 keeps its segment open until the others have attached it.
    let made = (team.rank == 0).then(|| {
        let made = Invitation::make(host, team.size, &permit);
        note.write(&made.as_ref().map_or([0; Invitation::LEN], |(_, invitation)| invitation.to_bytes()));
        made
    });
    binomial(team, note.into(), 0).await;

    let join = |permit: Permit| -> Result<_, Error> {
        let mut bytes = [0; Invitation::LEN];
        note.read(&mut bytes);
        let map = |segment: &Segment, &Invitation { slot, crowded, .. }: &Invitation| {
            let mapping = segment.map(0, Memory::size(team.size, slot));
            mapping.map(|it| (Memory::new(it, team.size, slot), Geometry { ranks: team.size, slot, crowded }))
        };
        let (memory, geometry) = match &made {
            Some(Ok((segment, invitation))) => map(segment, invitation)?,
            Some(Err(error)) => return Err(error.to_string().into()),
            None => {
                let invitation = Invitation::from_bytes(&bytes).ok_or("rank 0 has none")?;
                if !permit.doorbell.ring(invitation.bell) {
                    return Err("rank 0 is in another network namespace".into());
                }
                map(&Segment::attach(&invitation.segment)?, &invitation)?
            }
        };
        memory.clear(team.rank);
        memory.status(team.rank).bell.store(permit.doorbell.name(), Relaxed);
        Ok((memory, geometry, permit))
    };
    let joined = permit.and_then(join);

    let place = if team.size < LEAST_PLACED { Place::default() } else { member.place() };
    let places = vote(team, joined.is_ok().then_some(place)).await;
    let board = joined.and_then(|(memory, geometry, permit)| {
        let levels = Levels::new(&places?, team.rank, geometry.crowded);
        // The call that starts a nonblocking collective must not wait.
        let spins = if geometry.crowded || call.form() != Form::Blocking { 0 } else { SPINS };
        Ok(Board::new(memory, geometry, team.rank, levels, spins, permit))
    });
    match &board {
        Ok(Board { levels, .. }) => host.log(
            1,
            format_args!(
                "a communicator now has shared memory for {:?} calls of {} ranks, in groups of {:?}",
                call.form(),
                team.size,
                Vec::from_iter(levels.groups.iter().map(|group| group.terms.len()))
            ),
        ),
        Err(why) => host.log(1, format_args!("a communicator goes on without shared memory: {why}")),
    }
    board.ok()
}

/// Every rank's place, if each gives one.
async fn vote(team: &Team<'_>, place: Option<Place>) -> Result<Vec<Place>, Error> {
    let mine = place.map_or([0; 3], |place| [1, place.cache, place.node]).map(u32::to_le_bytes);
    let mut votes = vec![mine; team.size];
    let all = team.call.scratch(size_of_val(&*votes));
    let parts = Parts::even(all.len(), size_of_val(&mine), team.size);
    all.slice(parts.get(team.rank)).write(mine.as_flattened());
    allgather(team, None, all, &parts, team.rank).await;
    all.read(votes.as_flattened_mut().as_flattened_mut());
    let count = |(rank, vote): (usize, [[u8; 4]; 3])| match vote.map(u32::from_le_bytes) {
        [0, ..] => Err(format!("rank {rank} has none").into()),
        [_, cache, node] => Ok(Place { cache, node }),
    };
    votes.into_iter().enumerate().map(count).collect()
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
        let (slot, crowded) = (host.size(&SLOT_SIZE).next_multiple_of(4096), host.crowded());
        let segment = Segment::create(Memory::size(ranks, slot) as u64)?;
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
