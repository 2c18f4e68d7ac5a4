//! Making the members of two groups known to each other.
//!
//! It takes four rounds. In each, every member says one thing and hears what all of the other group
//! said: first who it is; then which transports it can use; then, having started one in common with
//! each of them, its addresses; and last that it can reach them. A failure anywhere ends the round with
//! an error everywhere.

use std::collections::HashSet;

use ferry_control::{ByteBuf, frame};
use ferry_core::PeerId;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Context, Team, Words};
use crate::error::{Error, ErrorClass, Result};

/// What a member says, or why it cannot go on.
type Contribution = Result<ByteBuf, String>;

/// What a group says: a context that it proposes, and its members' contributions in rank order.
type Offer = (u64, Vec<ByteBuf>);

struct Rounds<'a, B> {
    team: &'a Team,
    leader: i32,
    class: ErrorClass,
    bridge: B,
}

impl Team {
    /// Returns a context for the two groups, and the other one's members. Errors are of `class`.
    ///
    /// Only the `leader` calls `bridge`, which swaps an offer with the other leader. It is told when
    /// the offer is the last of a handshake that has gone well on this side.
    pub(crate) fn handshake(
        &self,
        leader: i32,
        class: ErrorClass,
        bridge: impl FnMut(Vec<u8>, bool) -> Result<Vec<u8>>,
    ) -> Result<(Context, Vec<PeerId>)> {
        self.engine.await_peers();
        let (directory, _meeting) = (self.engine.directory()?, self.engine.meeting());
        let mut rounds = Rounds { team: self, leader, class, bridge };
        let (context, profiles) = rounds.run(Ok(directory.profile()), false)?;

        let mut peers = Vec::new();
        let mut get_ready = || {
            peers = profiles.iter().map(|profile| directory.admit(profile)).collect::<Result<_, _>>()?;
            let ours: HashSet<_> = (0..self.size()).map(|rank| self.peer(rank)).collect();
            if peers.iter().any(|peer| ours.contains(peer)) {
                return Err("a process is in both groups".into());
            }
            self.engine.pml().reach(&peers).map(String::into_bytes)
        };
        let (_, lists) = rounds.run(get_ready(), false)?;

        let lists = lists.iter().map(|list| str::from_utf8(list).unwrap_or_default());
        let agreed = self.engine.pml().agree(&Vec::from_iter(peers.iter().copied().zip(lists)));
        let (_, modex_entries) = rounds.run(agreed.map(|()| directory.own_modex_entry()), false)?;

        let own = directory.job().size();
        let mut remote = peers.iter().zip(&modex_entries).filter(|(peer, _)| peer.0 >= own);
        let reached = remote.try_for_each(|(&peer, modex)| {
            directory.store_modex_entry(peer, modex)?;
            self.engine.pml().check_route(peer)
        });
        rounds.run(reached.map(|()| Vec::new()), true)?;
        Ok((Context(context), peers))
    }

    /// A broadcast that does not fail at the `leader`. If a member has failed, the leader goes on to tell the other group.
    pub(crate) fn tell(&self, leader: i32, words: Words) -> Result<Words> {
        let heard = self.engine.block_on(self.broadcast(leader, words.clone()));
        if self.rank() == leader { Ok(words) } else { heard }
    }
}

impl<B: FnMut(Vec<u8>, bool) -> Result<Vec<u8>>> Rounds<'_, B> {
    /// Says `contribution`, and returns the other group's offer with the lesser of the two contexts.
    fn run(&mut self, contribution: Result<Vec<u8>, ferry_core::Error>, last: bool) -> Result<Offer> {
        let Self { team, leader, .. } = *self;
        let contribution: Contribution = contribution.map(ByteBuf::from).map_err(|error| error.to_string());
        let contributions =
            team.engine.block_on(team.gather_at(leader, to_words(&encode(&(team.rank(), contribution))?)));
        let mut news = Words::new();
        if team.rank() == leader {
            let heard = self.swap(contributions, last).and_then(|offer| encode(&Ok::<_, (i32, &str)>(offer)));
            news = to_words(&heard.or_else(|error| encode(&Err::<Offer, _>((error.code(), error.cause()))))?);
        }
        let news = team.tell(leader, news)?;
        let heard: Result<Offer, (i32, String)> = self.decode(&from_words(&news).concat())?;
        heard.map_err(|(code, cause)| Error::from_code(code, cause))
    }

    fn swap(&mut self, gathered: Result<Words>, last: bool) -> Result<Offer> {
        let (proposed, tolerance) = (Context::fresh(self.team.engine)?.0, self.team.engine.tolerance());
        let ours = gathered.and_then(|words| Ok((proposed, self.in_order(&words)?)));
        let said = ours.as_ref().map_err(|error| (error.code(), error.cause()));
        let theirs = (self.bridge)(encode(&(tolerance, said))?, last && ours.is_ok())?;
        let (their_tolerance, theirs): (Option<u64>, Result<Offer, (i32, String)>) = self.decode(&theirs)?;
        if their_tolerance != tolerance {
            return Err(Error::new(
                self.class,
                "a job that tolerates failures can join only the jobs of its own mpirun",
            ));
        }
        let theirs = theirs.map_err(|(code, why)| {
            let is_fault =
                [ErrorClass::ProcFailed, ErrorClass::Revoked].iter().any(|&class| class as i32 == code);
            let class = if is_fault { ErrorClass::ProcFailed } else { self.class };
            Error::new(class, format_args!("the other side says: {why}"))
        });
        ours.and(theirs).map(|(context, contributions)| (context.min(proposed), contributions))
    }

    fn in_order(&self, gathered: &[i64]) -> Result<Vec<ByteBuf>> {
        let contributions = from_words(gathered).into_iter().map(|bytes| self.decode(&bytes));
        let mut contributions = contributions.collect::<Result<Vec<(i32, Contribution)>>>()?;
        contributions.sort_by_key(|&(rank, _)| rank);
        contributions.into_iter().map(|(_, said)| said.map_err(|why| Error::new(self.class, why))).collect()
    }

    fn decode<T: DeserializeOwned>(&self, bytes: &[u8]) -> Result<T> {
        frame::read(bytes)
            .map_err(|error| Error::new(self.class, format_args!("a garbled introduction: {error}")))
    }
}

fn encode(value: &impl Serialize) -> Result<Vec<u8>> {
    frame::encode(value).map_err(|error| Error::new(ErrorClass::NoMem, error))
}

/// Bytes as a team carries them: their number, and then eight to a word.
pub(super) fn to_words(bytes: &[u8]) -> Words {
    let word = |chunk: &[u8]| chunk.iter().rev().fold(0, |word, &byte| word << 8 | i64::from(byte));
    std::iter::once(bytes.len() as i64).chain(bytes.chunks(8).map(word)).collect()
}

/// The reverse of [`to_words`], for any number of its results in a row.
pub(super) fn from_words(mut words: &[i64]) -> Vec<Vec<u8>> {
    let next = || {
        let len = *words.split_off_first()? as usize;
        Some(
            words
                .split_off(..len.div_ceil(8))?
                .iter()
                .flat_map(|word| word.to_le_bytes())
                .take(len)
                .collect(),
        )
    };
    std::iter::from_fn(next).collect()
}
