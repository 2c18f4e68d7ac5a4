//! Groups: ordered sets of processes.

mod constructors;

use std::cell::OnceCell;
use std::rc::Rc;

use ferry_core::PeerId;
use hashbrown::HashMap;
use smallvec::SmallVec;

use crate::constants::{self, PROC_NULL, UNDEFINED};
use crate::engine::Engine;
use crate::error::{ErrorClass, Result, abi_enum, bail};
use crate::handle::{Handle, Object, Table};
use crate::info::Info;
use crate::session::{PROCESS_SETS, Session};

/// An ordered set of processes.
pub struct Group {
    size: u32,
    members: Members,
    /// The session that it was derived from, if it is not of the world model.
    pub(crate) session: Option<Rc<Session>>,
}

/// The members of a group that is being made.
type Peers = SmallVec<[PeerId; 16]>;

enum Members {
    /// Evenly spaced, as the world and the rows and columns of a grid are, in constant memory.
    Strided { first: u32, stride: i32 },
    /// With each member's rank, once one has been looked up.
    Listed(Box<[PeerId]>, OnceCell<HashMap<PeerId, i32>>),
}

/// A copy of what finds an evenly spaced group's members, which saves its holder a load and a test. That of any other
/// group finds none.
#[derive(Clone, Copy, Default)]
pub(crate) struct Spacing {
    size: u32,
    first: u32,
    stride: i32,
}

impl Spacing {
    #[inline(always)]
    pub fn peer(&self, rank: i32) -> Option<PeerId> {
        ((rank as u32) < self.size).then(|| PeerId(self.first.wrapping_add_signed(rank * self.stride)))
    }
}

abi_enum! {
    /// How alike two groups or communicators are.
    Comparison { Identical = IDENT, Congruent = CONGRUENT, Similar = SIMILAR, Unequal = UNEQUAL }
}

/// The groups that the program holds handles to.
pub struct Groups {
    /// The handles.
    pub table: Table<Group>,
}

impl Object for Group {
    const KIND: u32 = 2;
    const NULL: usize = constants::GROUP_NULL;
    const CLASS: ErrorClass = ErrorClass::Group;
    const NOUN: &'static str = "group";
}

impl Group {
    /// `MPI_GROUP_EMPTY`.
    pub const EMPTY: Handle<Self> = Handle::from_raw(constants::GROUP_EMPTY);

    /// The `size` peers from `first` on.
    pub(crate) fn range(first: PeerId, size: u32) -> Self {
        Self { size, members: Members::Strided { first: first.0, stride: 1 }, session: None }
    }

    /// The members of the process set called `name`, in any letter case.
    pub(crate) fn process_set(engine: &Engine, name: &[u8]) -> Result<Self> {
        let job = engine.job()?;
        match PROCESS_SETS.map(|set| set.as_bytes().eq_ignore_ascii_case(name)) {
            [true, _] => Ok(Self::range(PeerId(0), job.size())),
            [_, true] => Ok(Self::range(PeerId(job.name().rank), 1)),
            _ => bail!(
                Arg,
                "there is no process set \"{}\", only {}",
                name.escape_ascii(),
                PROCESS_SETS.join(" and ")
            ),
        }
    }

    /// `MPI_Group_from_session_pset`.
    pub fn of_session(session: &Rc<Session>, set: &[u8]) -> Result<Rc<Self>> {
        Ok(Rc::new(Self { session: Some(session.clone()), ..Self::process_set(session.engine, set)? }))
    }

    /// `MPI_Session_get_pset_info`, of the group of a process set.
    pub fn pset_info(&self) -> Info {
        Info::from_iter([("mpi_size", self.size.to_string())])
    }

    /// `MPI_Group_rank`.
    pub fn rank(&self, engine: &Engine) -> Option<i32> {
        // The empty group may be asked before there is a job to join.
        if self.size == 0 { None } else { self.rank_of(PeerId(engine.world_rank())) }
    }

    /// A group of distinct `peers`, in this one's session.
    pub(crate) fn derive(&self, peers: impl IntoIterator<Item = PeerId>) -> Rc<Self> {
        let peers: Peers = peers.into_iter().collect();
        let mut gaps = peers.windows(2).map(|pair| pair[1].0.wrapping_sub(pair[0].0) as i32);
        let (size, stride) = (peers.len() as u32, gaps.next().unwrap_or(1));
        let members = match gaps.all(|gap| gap == stride) {
            true => Members::Strided { first: peers.first().map_or(0, |peer| peer.0), stride },
            false => Members::Listed(peers.into_boxed_slice(), OnceCell::new()),
        };
        Rc::new(Self { size, members, session: self.session.clone() })
    }

    /// The group of the members that have `ranks`, which must be distinct.
    pub(crate) fn select(&self, ranks: impl IntoIterator<Item = i32>) -> Rc<Self> {
        self.derive(ranks.into_iter().filter_map(|rank| self.peer(rank)))
    }

    /// The number of members.
    #[inline(always)]
    pub fn size(&self) -> i32 {
        self.size as i32
    }

    /// The member that has `rank`.
    #[inline(always)]
    pub(crate) fn peer(&self, rank: i32) -> Option<PeerId> {
        match &self.members {
            Members::Strided { .. } => self.spacing().peer(rank),
            Members::Listed(peers, _) => peers.get(rank as usize).copied(),
        }
    }

    #[inline(always)]
    pub(crate) fn spacing(&self) -> Spacing {
        match self.members {
            Members::Strided { first, stride } => Spacing { size: self.size, first, stride },
            Members::Listed(..) => Spacing::default(),
        }
    }

    /// As [`peer`](Self::peer), for a rank that its [`Spacing`] does not have.
    #[inline(always)]
    pub(crate) fn listed_peer(&self, rank: i32) -> Option<PeerId> {
        let Members::Listed(peers, _) = &self.members else { return None };
        peers.get(rank as usize).copied()
    }

    /// The members, by rank.
    pub(crate) fn members(&self) -> impl Iterator<Item = PeerId> + Clone {
        (0..self.size()).filter_map(|rank| self.peer(rank))
    }

    /// The rank of `peer`, if it is a member.
    pub(crate) fn rank_of(&self, peer: PeerId) -> Option<i32> {
        match &self.members {
            Members::Strided { first, stride } => {
                let rank = peer.0.wrapping_sub(*first) as i32 / stride;
                (self.peer(rank) == Some(peer)).then_some(rank)
            }
            Members::Listed(peers, ranks) => {
                ranks.get_or_init(|| peers.iter().copied().zip(0..).collect()).get(&peer).copied()
            }
        }
    }

    /// Whether `peer` is a member.
    pub(crate) fn has(&self, peer: PeerId) -> bool {
        self.rank_of(peer).is_some()
    }

    /// `MPI_Group_compare`.
    pub fn compare(&self, other: &Self) -> Comparison {
        if self.size != other.size {
            Comparison::Unequal
        } else if std::ptr::eq(self, other) || self.members().eq(other.members()) {
            Comparison::Identical
        } else if self.members().all(|peer| other.has(peer)) {
            Comparison::Similar
        } else {
            Comparison::Unequal
        }
    }

    /// `MPI_Group_translate_ranks`.
    pub fn translate(&self, ranks: &[i32], other: &Self) -> Result<Vec<i32>> {
        let translate = |&rank| match rank {
            PROC_NULL => Ok(PROC_NULL),
            _ => Ok(other.rank_of(self.member(rank)?).unwrap_or(UNDEFINED)),
        };
        ranks.iter().map(translate).collect()
    }

    /// The member that has a rank that the program gave.
    pub(crate) fn member(&self, rank: i32) -> Result<PeerId> {
        match self.peer(rank) {
            Some(peer) => Ok(peer),
            None => bail!(Rank, "there is no rank {rank} in a group of {}", self.size),
        }
    }
}

impl Groups {
    pub(crate) fn new() -> Self {
        let table = Table::default();
        table.define(Group::EMPTY, Some(Rc::new(Group::range(PeerId(0), 0))));
        Self { table }
    }

    /// Gives the program a handle to `group`.
    pub fn add(&self, group: Rc<Group>) -> Result<Handle<Group>> {
        if group.size == 0 { Ok(Group::EMPTY) } else { self.table.insert(group) }
    }

    /// `MPI_Group_free`. A constructor may have returned `MPI_GROUP_EMPTY`, so that can be freed too.
    pub fn free(&self, handle: Handle<Group>) -> Result<()> {
        if handle == Group::EMPTY { Ok(()) } else { self.table.remove(handle).map(drop) }
    }
}
