//! A communicator's processes as collectives number them: its group, and then any remote group.

use ferry_core::PeerId;

use super::Comm;

impl Comm {
    /// The size of the remote group, or 0 if there is none.
    #[inline]
    pub(crate) fn remote_count(&self) -> i32 {
        if self.is_inter() { self.peers.size() } else { 0 }
    }

    /// The processes of both groups.
    pub(crate) fn everyone(&self) -> impl Iterator<Item = PeerId> + Clone {
        (0..self.size() + self.remote_count()).map(|member| self.member(member))
    }

    /// Whether some member is a remote process: one of another job.
    pub(crate) fn spans_jobs(&self) -> bool {
        self.engine.any_remote(self.everyone())
    }

    /// The rank by which point-to-point calls name `peer`, which they must be able to.
    pub(crate) fn rank_of_peer(&self, peer: PeerId) -> i32 {
        self.peers.rank_of(peer).expect("the peer came from a rank")
    }

    /// The process of a member, which must exist.
    #[inline]
    pub(crate) fn member(&self, member: i32) -> PeerId {
        self.group.peer(member).unwrap_or_else(|| self.peer(member - self.size()))
    }
}
