//! Finding out whether a file's locks keep its ranks apart. Many mounts grant locks that hold only
//! on one host.

use ferry_core::io::{Lock, Locks};

use super::disk::LOCKS_REMEDY;
use super::{Disk, File};
use crate::comm::Team;
use crate::constants::MODE_RDONLY;
use crate::error::{Result, bail};

/// The bytes that are locked for a test lie from here on, past any data.
const TESTED: u64 = 1 << 62;

/// The worst that any rank's file system says of its locks. A collective call.
pub(super) async fn agree(team: &Team, disk: &Disk) -> Result<Locks> {
    let worst = team.combine(vec![disk.locks as i64], Ord::max).await?;
    Ok(Locks::from_raw(worst[0] as u32))
}

impl File {
    /// Fails unless every rank is seen to be kept out by rank 0's lock, which is what `purpose` needs.
    /// A collective call.
    pub(super) async fn require_locks(&self, purpose: &str) -> Result<()> {
        if self.disk.locks == Locks::Global || self.amode.has(MODE_RDONLY) || self.comm.size() == 1 {
            return Ok(());
        }
        // Each group has a byte of its own, so that none waits for another.
        let byte = TESTED + ((self.comm.context().0 % (1 << 24)) << 32);
        let is_first = self.comm.rank() == 0;
        let set = |lock| is_first.then(|| self.on_disk("lock", |disk| disk.lock(byte..byte + 1, lock)));
        self.team.settle(set(Lock::Exclusive).transpose()).await?;
        let look = || {
            if !is_first && !self.on_disk("lock", |disk| disk.is_locked(byte..byte + 1))? {
                bail!(
                    Io,
                    "{purpose} needs locks, and those on {:?} do not hold between hosts. {LOCKS_REMEDY}",
                    self.name
                );
            }
            Ok(())
        };
        let seen = self.team.settle(look()).await;
        seen.and(self.team.settle(set(Lock::Released).transpose()).await).map(drop)
    }
}
