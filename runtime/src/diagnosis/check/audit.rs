//! Finding the messages that were never received, once every rank is finalizing.

use std::rc::Rc;

use ferry_control::note::{Call, Mistake};
use ferry_core::pml::SendMode;
use ferry_core::{Buffer, PeerId};

use super::Checker;
use super::header::{Framed, Header};
use super::strays::any_message;
use crate::comm::{Context, Team};
use crate::datatype::Datatype;
use crate::engine::InFlight;
use crate::error::Result;
use crate::group::Group;

impl Checker {
    /// Every rank of the job calls it.
    pub fn audit(&'static self) -> Result<()> {
        // This also keeps back further markers, which could be sent to a rank that has gone.
        let _working = self.engine.waiters.background_work();
        let Some(team) =
            Team::of_group(self.engine, Rc::new(Group::range(PeerId(0), self.job_size)), b"audit")?
        else {
            return Ok(());
        };
        self.markers.open.borrow_mut().iter_mut().for_each(|(_, open)| *open = None);
        self.send_notices(|_| true);
        self.markers.send(self.engine);
        let sent = self
            .markers
            .sent
            .borrow()
            .iter()
            .map(|(&to, &count)| [to, self.engine.world_rank(), count].map(i64::from))
            .collect();
        for [_, from, count] in self.engine.block_on(team.route(sent))? {
            self.engine.wait_until(|| {
                self.markers.receive(self.engine);
                self.markers.seen.borrow().get(&(from as u32)) == Some(&(count as u32))
            });
        }
        let live = self.comms.table.all().into_iter().filter(|comm| !comm.spans_jobs());
        for (context, title) in live.map(|comm| (comm.context(), comm.title())).chain(self.suspects()) {
            self.take_strays(context, &title)?;
        }
        // Their senders' help was needed until now.
        self.engine.block_on(team.any(false))?;
        Ok(())
    }

    fn take_strays(&self, context: Context, title: &str) -> Result<()> {
        let pattern = any_message(context);
        let next = || self.engine.pml().probe(&pattern, true);
        while let Some(found) = next() {
            let framed =
                Framed::new(Header::default(), Buffer::EMPTY, self.reporter.types.get(Datatype::BYTE)?);
            let receive = InFlight::unstarted(pattern, framed.buffer(), SendMode::Blocking, framed.clone());
            // SAFETY: the operation and its header are on the heap, and are not freed while it is pending.
            self.engine.pml().recv_claimed(found.claim, unsafe { receive.operation().start() });
            self.engine.wait_until(|| !receive.is_pending());
            // A window signals with empty messages, which have no header.
            if found.outcome.len >= Header::LEN {
                let (Header { signature, rank, site }, tag) = (framed.header(), found.outcome.tag);
                let (data, me) = (signature.describe(self.reporter.types), self.engine.world_rank());
                let text = format!("a send{data} to world rank {me} with tag {tag} on {title}");
                self.reporter.find(Mistake::NeverReceived, vec![Call { rank, site: Some(site), text }]);
            }
        }
        Ok(())
    }
}
