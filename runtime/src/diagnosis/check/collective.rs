//! Comparing the ranks' collective calls.
//!
//! Each rank sends a summary of its call to its parent in a tree. A blocking call then waits until all
//! have been compared, as the standard allows, so that calls which differ never move data.

use std::rc::Rc;

use ferry_control::note::{Call, Mistake, Need, Site};
use ferry_core::coll::Form;
use ferry_core::pml::Envelope;

use super::Checker;
use super::blocks::{Block, Blocks};
use super::claims::{Claim, Usage};
use super::signature::Signature;
use super::summary::Summary;
use crate::comm::{Channel, Context, Team};
use crate::diagnosis::{Label, Role};
use crate::p2p::InFlight;
use crate::{Collective, Comm, Data, Result, Runtime};

/// Turns a communicator's context into the one in which its calls are compared.
const SHADOW: u64 = 0x2545_f491_4f6c_dd1d;

/// A collective call that is under way.
pub(crate) struct CollectiveWatch {
    pub label: Label,
    claims: Vec<Claim>,
}

/// One call's place in the tree.
struct Comparison {
    team: Team,
    context: Context,
    tag: i32,
    label: Label,
    mine: Summary,
}

impl Checker {
    pub(in crate::diagnosis) unsafe fn collective(
        &self,
        rt: &Runtime,
        comm: &Rc<Comm>,
        collective: Collective<'_>,
        form: Form,
    ) -> Result<CollectiveWatch> {
        let (site, context) = (rt.site(), Context(comm.context().0 ^ SHADOW));
        let label = Label { comm: comm.clone(), role: Role::Collective, site: Some(site) };
        let blocks = match comm.is_inter() {
            true => Blocks::default(),
            // SAFETY: the caller's promise.
            false => unsafe { Blocks::of(rt, comm, collective) }?,
        };
        let claims = match form {
            Form::Persistent => Vec::new(),
            // SAFETY: the caller's promise.
            _ => unsafe { self.claim(rt, &label, &blocks, form) },
        };

        let mut counts = self.collectives.borrow_mut();
        let count = counts.entry(comm.context().0).or_default();
        *count = count.wrapping_add(1);
        let tag = (*count << 1) as i32 & i32::MAX;
        drop(counts);
        let first =
            |side: &[Block]| side.first().filter(|_| !blocks.pairwise).map(|block| signature(rt, block.1));
        let (sent, received) = (first(&blocks.sends), first(&blocks.receives));
        let mine = Summary::new(comm, collective, form, sent.or(received).unwrap_or_default(), site);
        let comparison = Comparison {
            team: rt.team_in(comm, context, tag + 1)?,
            context,
            tag,
            label: label.clone(),
            mine,
        };
        if let (Some(sent), Some(received)) = (sent, received) {
            comparison.compare_block(rt, (rt.world_rank(), site, sent), received);
        }
        if form != Form::Blocking {
            comparison.run_aside(rt);
        } else {
            comparison.run(rt, self);
            if blocks.pairwise {
                comparison.compare_pairs(rt, &blocks);
            }
        }
        Ok(CollectiveWatch { label, claims })
    }

    unsafe fn claim(&self, rt: &Runtime, label: &Label, blocks: &Blocks, form: Form) -> Vec<Claim> {
        let reading = if form == Form::Blocking { Usage::Reads } else { Usage::KeepsReading };
        let sends = if blocks.in_place { &[][..] } else { &blocks.sends };
        let mut claims = Vec::new();
        for (side, usage) in [(sends, reading), (&blocks.receives, Usage::Writes)] {
            // One buffer that serves every rank is claimed once.
            for same in side.chunk_by(|(_, one), (_, next)| (one.base, one.count) == (next.base, next.count))
            {
                let Data { base, count, datatype } = same[0].1;
                if let Ok(datatype) = rt.datatype(datatype)
                    && let Ok(buffer) = datatype.buffer(base, count)
                {
                    // SAFETY: the caller's promise.
                    claims.extend(unsafe { self.claims.claim(rt, label, (buffer, &datatype), usage) });
                }
            }
        }
        claims
    }
}

impl CollectiveWatch {
    /// Ends the watch on a call that the program has completed.
    pub fn complete(&mut self, rt: &Runtime) {
        // SAFETY: the program keeps its buffers valid until it has completed the call.
        self.claims.drain(..).for_each(|claim| unsafe { claim.complete(rt) });
    }
}

impl Comparison {
    fn run(&self, rt: &Runtime, checker: &Checker) {
        let wait = |rank, receive: &InFlight| {
            let peer = self.team.peer(rank).0;
            let awaited = || {
                vec![
                    rt.awaited(&format!("rank {peer} in {}", self.label.call(rt, "").text), Need::Rank(peer)),
                ]
            };
            rt.wait_on(|| !receive.is_pending(), awaited);
        };
        let send = |rank| {
            checker.markers.touch(self.team.peer(rank).0);
            self.send(rt, rank);
        };
        for (child, receive) in self.team.children().rev().map(|child| (child, self.post(rt, child))) {
            wait(child, &receive);
            self.compare(rt, child, &receive);
        }
        if let Some(parent) = self.team.parent() {
            send(parent);
            wait(parent, &self.post(rt, parent));
        }
        self.team.children().for_each(send);
    }

    fn run_aside(self, rt: &Runtime) {
        self.team.parent().inspect(|&parent| self.send(rt, parent));
        let receives: Vec<_> = self.team.children().map(|child| (child, self.post(rt, child))).collect();
        rt.spawn(async move |rt| {
            for (child, receive) in receives {
                receive.clone().done().await;
                self.compare(rt, child, &receive);
            }
        });
    }

    fn compare(&self, rt: &Runtime, child: i32, receive: &InFlight) {
        let (mine, theirs) = (self.mine, Summary::decode(receive.bytes()));
        let mistake = match () {
            () if mine.kind != theirs.kind => Mistake::CollectiveOrder,
            () if mine.root != theirs.root => Mistake::CollectiveRoot,
            () if mine.op != theirs.op => Mistake::CollectiveOperation,
            () if mine.signature.len != theirs.signature.len => Mistake::CollectiveSize,
            () if !mine.signature.matches(theirs.signature) => Mistake::Types,
            () => return,
        };
        let call = |rank, summary: Summary| Call {
            rank,
            site: Some(summary.site),
            ..self.label.call(rt, &summary.describe(rt))
        };
        tell(rt, mistake, vec![call(rt.world_rank(), mine), call(self.team.peer(child).0, theirs)]);
    }

    /// Takes the signature of each block to the rank that receives it.
    fn compare_pairs(&self, rt: &Runtime, blocks: &Blocks) {
        let filled = |side: &[Block]| {
            side.iter()
                .map(|&(rank, data)| (rank, signature(rt, data)))
                .filter(|(_, it)| it.len != 0)
                .collect::<Vec<_>>()
        };
        let record = |(to, signature): (i32, Signature)| {
            let [len, hash, named] = signature.to_words();
            [to.into(), self.team.rank().into(), len, hash, named, self.mine.site.into()]
        };
        let mut told = {
            // Every rank is known to be here.
            let _excuse = rt.excuse_waiting();
            rt.block_on(self.team.route(rt, filled(&blocks.sends).into_iter().map(record).collect()))
        };
        let mut expected = filled(&blocks.receives);
        told.sort_unstable();
        expected.sort_unstable();
        let mut expected = expected.into_iter().peekable();
        for [_, from, len, hash, named, site] in told {
            if expected.peek().is_some_and(|&(source, _)| i64::from(source) < from) {
                break;
            }
            let room = expected.next_if(|&(source, _)| i64::from(source) == from).unwrap_or_default().1;
            let sent = Signature::from_words([len, hash, named]);
            self.compare_block(rt, (self.team.peer(from as i32).0, site as Site, sent), room);
        }
        if let Some((source, room)) = expected.next() {
            let more =
                format!(" that expects a block{} from rank {source}, which sends none,", room.describe(rt));
            tell(rt, Mistake::CollectiveSize, vec![self.label.call(rt, &more)]);
        }
    }

    fn compare_block(&self, rt: &Runtime, (rank, site, sent): (u32, Site, Signature), room: Signature) {
        if !sent.matches(room) {
            let send = self.label.call(rt, &format!(" that sends a block{}", sent.describe(rt)));
            let receive = self.label.call(rt, &format!(" that expects a block{}", room.describe(rt)));
            let mistake = if sent.len == room.len { Mistake::Types } else { Mistake::CollectiveSize };
            tell(rt, mistake, vec![Call { rank, site: Some(site), ..send }, receive]);
        }
    }

    fn send(&self, rt: &Runtime, to: i32) {
        rt.send_detached(self.envelope(self.team.rank(), to), self.mine.encode());
    }

    fn post(&self, rt: &Runtime, from: i32) -> InFlight {
        rt.post_bytes(self.envelope(from, from), Summary::LEN)
    }

    fn envelope(&self, source: i32, other: i32) -> Envelope {
        Envelope {
            context: self.context.on(Channel::Internal),
            source,
            tag: self.tag,
            peer: self.team.peer(other),
        }
    }
}

/// Calls that differ in more than their types cannot be carried out, and end the job.
fn tell(rt: &Runtime, mistake: Mistake, calls: Vec<Call>) {
    rt.find(mistake, calls);
    if mistake != Mistake::Types {
        rt.engine.abort(1, "the ranks' collective calls do not match");
    }
}

fn signature(rt: &Runtime, Data { count, datatype, .. }: Data) -> Signature {
    let of = |datatype: Rc<crate::Datatype>| {
        Signature::of(&datatype, datatype.size().saturating_mul(count as usize))
    };
    rt.datatype(datatype).map(of).unwrap_or_default()
}
