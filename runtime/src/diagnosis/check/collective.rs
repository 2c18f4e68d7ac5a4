//! Comparing the ranks' collective calls.
//!
//! Each rank sends a summary of its call to its parent in a tree. A blocking call then waits until all
//! have been compared, as the standard allows, so that calls which differ never move data.

use std::rc::Rc;

use ferry_control::note::{Call, Mistake, Need, Site};
use ferry_core::coll::Form;
use ferry_core::pml::Envelope;

use super::blocks::{Block, Blocks};
use super::claims::{Claim, Usage};
use super::signature::Signature;
use super::summary::Summary;
use super::{Checker, Reporter};
use crate::coll::{Collective, Watch};
use crate::comm::{Channel, Comm, Context, Label, Role, Team};
use crate::datatype::{Data, Datatype, Datatypes};
use crate::engine::InFlight;
use crate::error::Result;

/// Turns a communicator's context into the one in which its calls are compared.
const SHADOW: u64 = 0x2545_f491_4f6c_dd1d;

/// One call's place in the tree.
struct Comparison {
    reporter: &'static Reporter,
    team: Team,
    context: Context,
    tag: i32,
    label: Label,
    mine: Summary,
}

impl Checker {
    pub unsafe fn collective(
        &'static self,
        comm: &Rc<Comm>,
        collective: Collective<'_>,
        form: Form,
    ) -> Result<Watch> {
        let (site, context) = (self.reporter.site(), Context(comm.context().0 ^ SHADOW));
        let label = Label { comm: comm.clone(), role: Role::Collective, site: Some(site) };
        let blocks = match comm.is_inter() {
            true => Blocks::default(),
            // SAFETY: the caller's promise.
            false => unsafe { Blocks::of(self.reporter.types, comm, collective) }?,
        };
        let claims = match form {
            Form::Persistent => Vec::new(),
            // SAFETY: the caller's promise.
            _ => unsafe { self.claim(&label, &blocks, form) },
        };

        let mut counts = self.collectives.borrow_mut();
        let count = counts.entry(comm.context().0).or_default();
        *count = count.wrapping_add(1);
        let tag = (*count << 1) as i32 & i32::MAX;
        drop(counts);
        let first = |side: &[Block]| {
            side.first().filter(|_| !blocks.pairwise).map(|block| signature(self.reporter.types, block.1))
        };
        let (sent, received) = (first(&blocks.sends), first(&blocks.receives));
        let mine = Summary::new(comm, collective, form, sent.or(received).unwrap_or_default(), site);
        let comparison = Comparison {
            reporter: self.reporter,
            team: comm.team_in(context, tag + 1)?,
            context,
            tag,
            label,
            mine,
        };
        if let (Some(sent), Some(received)) = (sent, received) {
            comparison.compare_block((self.engine.world_rank(), site, sent), received);
        }
        if form != Form::Blocking {
            comparison.run_aside();
        } else {
            comparison.run(self);
            if blocks.pairwise {
                comparison.compare_pairs(&blocks);
            }
        }
        // SAFETY: the program keeps its buffers valid until it has completed the call.
        let complete = || claims.into_iter().for_each(|claim| unsafe { claim.complete(self.reporter) });
        Ok(Watch { site, on_completion: Box::new(complete) })
    }

    unsafe fn claim(&'static self, label: &Label, blocks: &Blocks, form: Form) -> Vec<Claim> {
        let reading = if form == Form::Blocking { Usage::Reads } else { Usage::KeepsReading };
        let sends = if blocks.in_place { &[][..] } else { &blocks.sends };
        let mut claims = Vec::new();
        for (side, usage) in [(sends, reading), (&blocks.receives, Usage::Writes)] {
            // One buffer that serves every rank is claimed once.
            for same in side.chunk_by(|(_, one), (_, next)| (one.base, one.count) == (next.base, next.count))
            {
                let Data { base, count, datatype } = same[0].1;
                if let Ok(datatype) = self.reporter.types.get(datatype)
                    && let Ok(buffer) = datatype.buffer(base, count)
                    && let Ok(buffer) = self.reporter.types.devices.place(&datatype, buffer)
                {
                    // SAFETY: the caller's promise.
                    claims.extend(unsafe {
                        self.claims.claim(self.reporter, label, (buffer, datatype), usage)
                    });
                }
            }
        }
        claims
    }
}

impl Comparison {
    fn run(&self, checker: &Checker) {
        let wait = |rank, receive: &InFlight| {
            let peer = self.team.peer(rank).0;
            let awaited = || {
                vec![
                    self.team
                        .engine
                        .awaited(&format!("rank {peer} in {}", self.label.call("").text), Need::Rank(peer)),
                ]
            };
            self.team.engine.wait_on(|| !receive.is_pending(), awaited);
        };
        let send = |rank| {
            checker.markers.touch(self.team.peer(rank).0);
            self.send(rank);
        };
        for (child, receive) in self.team.children().rev().map(|child| (child, self.post(child))) {
            wait(child, &receive);
            self.compare(child, &receive);
        }
        if let Some(parent) = self.team.parent() {
            send(parent);
            wait(parent, &self.post(parent));
        }
        self.team.children().for_each(send);
    }

    fn run_aside(self) {
        self.team.parent().inspect(|&parent| self.send(parent));
        let receives: Vec<_> = self.team.children().map(|child| (child, self.post(child))).collect();
        self.team.engine.spawn(async move {
            for (child, receive) in receives {
                receive.clone().done().await;
                self.compare(child, &receive);
            }
        });
    }

    fn compare(&self, child: i32, receive: &InFlight) {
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
            ..self.label.call(&summary.describe(self.reporter.types))
        };
        self.tell(
            mistake,
            vec![call(self.team.engine.world_rank(), mine), call(self.team.peer(child).0, theirs)],
        );
    }

    /// Takes the signature of each block to the rank that receives it.
    fn compare_pairs(&self, blocks: &Blocks) {
        let filled = |side: &[Block]| {
            side.iter()
                .map(|&(rank, data)| (rank, signature(self.reporter.types, data)))
                .filter(|(_, it)| it.len != 0)
                .collect::<Vec<_>>()
        };
        let record = |(to, signature): (i32, Signature)| {
            let [len, hash, named] = signature.to_words();
            [to.into(), self.team.rank().into(), len, hash, named, self.mine.site.into()]
        };
        let told = {
            // Every rank is known to be here.
            let _working = self.team.engine.waiters.background_work();
            self.team
                .engine
                .block_on(self.team.route(filled(&blocks.sends).into_iter().map(record).collect()))
        };
        // It fails only in a job that tolerates failures, and such a job is not checked.
        let Ok(mut told) = told else { return };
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
            self.compare_block((self.team.peer(from as i32).0, site as Site, sent), room);
        }
        if let Some((source, room)) = expected.next() {
            let more = format!(
                " that expects a block{} from rank {source}, which sends none,",
                room.describe(self.reporter.types)
            );
            self.tell(Mistake::CollectiveSize, vec![self.label.call(&more)]);
        }
    }

    fn compare_block(&self, (rank, site, sent): (u32, Site, Signature), room: Signature) {
        if !sent.matches(room) {
            let send = self.label.call(&format!(" that sends a block{}", sent.describe(self.reporter.types)));
            let receive =
                self.label.call(&format!(" that expects a block{}", room.describe(self.reporter.types)));
            let mistake = if sent.len == room.len { Mistake::Types } else { Mistake::CollectiveSize };
            self.tell(mistake, vec![Call { rank, site: Some(site), ..send }, receive]);
        }
    }

    /// Calls that differ in more than their types cannot be carried out, and end the job.
    fn tell(&self, mistake: Mistake, calls: Vec<Call>) {
        self.reporter.find(mistake, calls);
        if mistake != Mistake::Types {
            self.team.engine.abort(1, "the ranks' collective calls do not match");
        }
    }

    fn send(&self, to: i32) {
        self.team.engine.send_detached(self.envelope(self.team.rank(), to), self.mine.encode());
    }

    fn post(&self, from: i32) -> InFlight {
        self.team.engine.post_bytes(self.envelope(from, from), Summary::LEN)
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

fn signature(types: &Datatypes, Data { count, datatype, .. }: Data) -> Signature {
    let of =
        |datatype: Rc<Datatype>| Signature::of(&datatype, datatype.size().saturating_mul(count as usize));
    types.get(datatype).map(of).unwrap_or_default()
}
