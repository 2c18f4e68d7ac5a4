//! Finding the messages that were never received, once every rank is finalizing.

use std::rc::Rc;

use ferry_control::note::{Call, Mistake};
use ferry_core::pml::SendMode;
use ferry_core::{Buffer, PeerId};

use super::Checker;
use super::header::{Framed, Header};
use super::strays::any_message;
use crate::comm::Context;
use crate::diagnosis::label::title;
use crate::p2p::InFlight;
use crate::{Datatype, Group, Result, Runtime};

impl Checker {
    /// Every rank of the job calls it.
    pub(in crate::diagnosis) fn audit(&self, rt: &Runtime) -> Result<()> {
        // This also keeps back further markers, which could be sent to a rank that has gone.
        let _excuse = rt.excuse_waiting();
        let Some(team) = rt.meeting(Rc::new(Group::range(PeerId(0), self.job_size)), b"audit")? else {
            return Ok(());
        };
        self.markers.open.borrow_mut().iter_mut().for_each(|(_, transfer)| *transfer = None);
        self.send_notices(rt, |_| true);
        self.markers.send(rt);
        let sent = self
            .markers
            .sent
            .borrow()
            .iter()
            .map(|(&to, &count)| [to, rt.world_rank(), count].map(i64::from))
            .collect();
        for [_, from, count] in rt.block_on(team.route(rt, sent)) {
            rt.wait_until(|| {
                self.markers.receive(rt);
                self.markers.seen.borrow().get(&(from as u32)) == Some(&(count as u32))
            });
        }
        let live = rt.comms.all().into_iter().filter(|comm| self.covers(rt, comm));
        for (context, title) in live.map(|comm| (comm.context(), title(&comm))).chain(self.suspects(rt)) {
            take_strays(rt, context, &title)?;
        }
        // Their senders' help was needed until now.
        rt.block_on(team.any(rt, false));
        Ok(())
    }
}

fn take_strays(rt: &Runtime, context: Context, title: &str) -> Result<()> {
    let pattern = any_message(context);
    let next = || rt.engine.pml().probe(&pattern, true);
    while let Some(found) = next() {
        let framed = Framed::new(Header::default(), Buffer::EMPTY, rt.datatype(Datatype::BYTE)?);
        let receive = InFlight::unstarted(pattern, framed.buffer(), SendMode::Blocking, framed.clone());
        // SAFETY: the operation and its header are on the heap, and are not freed while it is pending.
        rt.engine.pml().recv_claimed(found.claim, unsafe { receive.operation().start() });
        rt.wait_until(|| !receive.is_pending());
        // A window signals with empty messages, which have no header.
        if found.outcome.len >= Header::LEN {
            let (Header { signature, rank, site }, tag) = (framed.header(), found.outcome.tag);
            let (data, me) = (signature.describe(rt), rt.world_rank());
            let text = format!("a send{data} to world rank {me} with tag {tag} on {title}");
            rt.find(Mistake::NeverReceived, vec![Call { rank, site: Some(site), text }]);
        }
    }
    Ok(())
}
