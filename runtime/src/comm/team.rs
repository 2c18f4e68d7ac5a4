//! The processes that take part in one constructor, and the few ways in which they talk.
//!
//! Each constructor has tags of its own, so any number may be under way at once. No process sends
//! or receives more than a logarithmic number of messages in one step. A step fails once any member has, and
//! it returns only when none of its messages is pending.

use std::hash::{DefaultHasher, Hasher};
use std::rc::Rc;

use ferry_core::PeerId;
use ferry_core::pml::Envelope;

use super::{Channel, Comm, Context, Health};
use crate::constants::ANY_SOURCE;
use crate::engine::{Engine, InFlight};
use crate::error::{Result, bail};
use crate::group::Group;

/// What a team's messages are made of.
pub(crate) type Words = Vec<i64>;

/// A receiver does not know a message's length, so it posts a receive for this many words.
const FIRST_WORDS: usize = 31;

/// An ordered set of processes, this one among them, with two tags to itself.
#[derive(Clone)]
pub(crate) struct Team {
    pub engine: &'static Engine,
    /// The members of the second group follow those of the first.
    groups: (Rc<Group>, Option<Rc<Group>>),
    rank: i32,
    context: Context,
    tag: i32,
    pub health: Health,
}

impl Comm {
    /// Every process, both sides' if it has two. All must ask in the same order.
    pub(crate) fn team(&self) -> Result<Team> {
        self.team_in(self.context(), self.next_tag())
    }

    /// The same processes, for a caller that has a context and tags of its own.
    pub(crate) fn team_in(&self, context: Context, tag: i32) -> Result<Team> {
        let (local, remote) = (self.group.clone(), self.peers.clone());
        let (groups, rank) = if !self.is_inter() {
            ((local, None), self.rank)
        } else if name_of(self.engine, local.member(0)?)? < name_of(self.engine, remote.member(0)?)? {
            ((local, Some(remote)), self.rank)
        } else {
            let rank = remote.size() + self.rank;
            ((remote, Some(local)), rank)
        };
        Ok(Team { engine: self.engine, groups, rank, context, tag, health: self.health() })
    }
}

impl Team {
    /// The members of `group`, if this process is one, whom no communicator need join. They meet in
    /// a context that is a hash of who they are and of the `purpose` that they all give.
    pub fn of_group(engine: &'static Engine, group: Rc<Group>, purpose: &[u8]) -> Result<Option<Self>> {
        Self::within(None, engine, group, purpose)
    }

    /// The same for a call on `comm`, whose revocation ends it.
    pub fn within(
        comm: Option<&Comm>,
        engine: &'static Engine,
        group: Rc<Group>,
        purpose: &[u8],
    ) -> Result<Option<Self>> {
        let Some(rank) = group.rank(engine) else { return Ok(None) };
        if group.size() > 1 {
            engine.await_peers();
        }
        let mut hasher = DefaultHasher::new();
        for peer in group.members() {
            name_of(engine, peer)?.iter().for_each(|word| hasher.write(&word.to_le_bytes()));
        }
        hasher.write(purpose);
        let context = Context(hasher.finish() >> 2);
        let health = Health::of_group(engine, group.clone(), context, comm);
        Ok(Some(Self { engine, groups: (group, None), rank, context, tag: 0, health }))
    }

    /// The members of `group`, in which this process has `rank`. Other parts must be disjoint from it.
    pub fn part(self, group: Rc<Group>, rank: i32) -> Self {
        Self { groups: (group, None), rank, ..self }
    }

    pub fn rank(&self) -> i32 {
        self.rank
    }

    pub fn size(&self) -> i32 {
        self.groups.0.size() + self.groups.1.as_ref().map_or(0, |second| second.size())
    }

    pub fn peer(&self, rank: i32) -> PeerId {
        let (first, second) = &self.groups;
        let peer = first.peer(rank).or_else(|| second.as_ref()?.peer(rank - first.size()));
        peer.expect("a team's ranks come from its own size")
    }

    pub fn rank_of(&self, peer: PeerId) -> Option<i32> {
        let (first, second) = &self.groups;
        first.rank_of(peer).or_else(|| Some(first.size() + second.as_ref()?.rank_of(peer)?))
    }

    pub fn context(&self) -> Context {
        self.context
    }

    /// Which of the groups this process is in.
    pub fn group_index(&self) -> usize {
        usize::from(self.rank >= self.groups.0.size())
    }

    /// The one that it is not in, unless there is only one.
    pub fn other_group_index(&self) -> usize {
        usize::from(self.groups.1.is_some()) - self.group_index()
    }

    /// Whether it has every member of `other` that has not failed.
    pub fn includes(&self, other: &Self) -> bool {
        let is_covered = |peer| self.rank_of(peer).is_some() || self.engine.faults.has_failed(peer);
        other.groups.1.is_none() && Rc::ptr_eq(&self.groups.0, &other.groups.0)
            || (0..other.size()).map(|rank| other.peer(rank)).all(is_covered)
    }

    /// This member's parent in a tree of them all.
    pub fn parent(&self) -> Option<i32> {
        (self.rank != 0).then(|| self.rank & (self.rank - 1))
    }

    /// Its children there, the largest subtree first.
    pub fn children(&self) -> impl DoubleEndedIterator<Item = i32> + use<> {
        children(self.rank, self.size())
    }

    /// A new context, which rank 0 makes.
    pub async fn agree(&self) -> Result<Context> {
        let mine = vec![Context::fresh(self.engine)?.0 as i64];
        let [context] = self.broadcast(0, mine).await?[..] else {
            bail!(Other, "the ranks are making different collective calls; mpirun --check shows which");
        };
        Ok(Context(context as u64))
    }

    /// Gives everyone the `words` of `root`.
    pub async fn broadcast(&self, root: i32, mut words: Words) -> Result<Words> {
        self.health.check()?;
        let position = self.behind(self.rank, root);
        if position != 0 {
            words = self.receive(self.ahead(root, position & (position - 1)), self.tag).await?;
        }
        let children = children(position, self.size()).map(|child| self.ahead(root, child));
        self.send_to_each(children, self.tag, &words).await.map(|()| words)
    }

    /// Gives `root` everyone's `words`, one member's after another's.
    pub async fn gather_at(&self, root: i32, mut words: Words) -> Result<Words> {
        self.health.check()?;
        let position = self.behind(self.rank, root);
        for child in children(position, self.size()) {
            words.extend(self.receive(self.ahead(root, child), self.tag).await?);
        }
        if position != 0 {
            self.health
                .finish(&self.send(self.ahead(root, position & (position - 1)), self.tag, &words))
                .await?;
        }
        Ok(words)
    }

    /// Says whether anyone's `flag` is set, once all have given theirs.
    pub async fn any(&self, flag: bool) -> Result<bool> {
        Ok(self.combine(vec![flag.into()], |one, other| vec![one[0] | other[0]]).await?[0] != 0)
    }

    /// Gives everyone every member's record, by rank.
    pub async fn gather<const N: usize>(&self, mine: [i64; N]) -> Result<Vec<[i64; N]>> {
        Ok(self.combine(mine.into(), |lower, higher| [lower, higher].concat()).await?.as_chunks().0.into())
    }

    /// Gives everyone the `merge` of all members' `words`, in the order of their ranks. It follows a
    /// tree, so that a job that sent nothing makes few connections.
    pub async fn combine(&self, mut words: Words, merge: fn(Words, Words) -> Words) -> Result<Words> {
        for child in children(self.rank, self.size()).rev() {
            words = merge(words, self.receive(child, self.tag).await?);
        }
        if self.rank != 0 {
            self.health.finish(&self.send(self.rank & (self.rank - 1), self.tag, &words)).await?;
        }
        self.broadcast(0, words).await
    }

    /// Swaps `words` with the other member of a team of two.
    pub async fn swap(&self, words: &[i64]) -> Result<Words> {
        self.shift(1, words).await
    }

    /// Takes each record to the rank that its first word names, and returns those for this one.
    pub async fn route<const N: usize>(&self, mut records: Vec<[i64; N]>) -> Result<Vec<[i64; N]>> {
        self.health.check()?;
        for step in powers_of_two().take_while(|&step| step < self.size()) {
            let leaves = |record: &mut [i64; N]| self.behind(record[0] as i32, self.rank) & step != 0;
            let leaving: Words = records.extract_if(.., leaves).flatten().collect();
            records.extend(self.shift(step, &leaving).await?.as_chunks::<N>().0);
        }
        Ok(records)
    }

    /// Returns once all that `senders` have sent to this member has come, at least as far as matching.
    pub async fn flush_from(&self, senders: impl IntoIterator<Item = PeerId>) -> Result<()> {
        let senders: Vec<i32> = senders.into_iter().filter_map(|peer| self.rank_of(peer)).collect();
        let asking = self.route(senders.iter().map(|&to| [to, self.rank].map(i64::from)).collect());
        let markers: Vec<_> =
            asking.await?.iter().map(|&[_, to]| self.send(to as i32, self.tag, &[])).collect();
        let mut heard = Ok(());
        for sender in senders {
            heard = heard.and(self.receive(sender, self.tag).await.map(drop));
        }
        heard.and(self.health.finish_all(markers).await)
    }

    /// Starts telling each of `ranks` the whole list, and a context. They [`hear`](Self::hear) it.
    pub fn announce(&self, context: Context, ranks: impl Iterator<Item = i64>) -> InFlight {
        let words: Words = std::iter::once(context.0 as i64).chain(ranks).collect();
        self.send(words[1] as i32, self.tag + 1, &words)
    }

    /// Waits for the announcement that names this process, and passes it on.
    pub async fn hear(&self) -> Result<(Context, Vec<i32>)> {
        let words = self.receive(ANY_SOURCE, self.tag + 1).await?;
        let ranks: Vec<i32> = words[1..].iter().map(|&rank| rank as i32).collect();
        let position = ranks.iter().take_while(|&&rank| rank != self.rank).count();
        let children = children(position as i32, ranks.len() as i32).map(|child| ranks[child as usize]);
        self.send_to_each(children, self.tag + 1, &words).await?;
        Ok((Context(words[0] as u64), ranks))
    }

    /// Sends `words` `step` ranks on around a ring, and returns what came from as far back.
    async fn shift(&self, step: i32, words: &[i64]) -> Result<Words> {
        let send = self.send(self.ahead(self.rank, step), self.tag, words);
        let received = self.receive(self.behind(self.rank, step), self.tag).await;
        self.health.finish(&send).await.and(received)
    }

    async fn send_to_each(&self, ranks: impl Iterator<Item = i32>, tag: i32, words: &[i64]) -> Result<()> {
        self.health.finish_all(ranks.map(|rank| self.send(rank, tag, words)).collect::<Vec<_>>()).await
    }

    /// The first message starts with the length. What does not fit there follows in a second.
    fn send(&self, to: i32, tag: i32, words: &[i64]) -> InFlight {
        let context = self.context.on(Channel::Internal);
        let envelope = Envelope { context, source: self.rank, tag, peer: self.peer(to) };
        let bytes = |words: &[i64]| words.iter().flat_map(|word| word.to_le_bytes()).collect();
        let (first, rest) = words.split_at(words.len().min(FIRST_WORDS));
        let first = bytes(&[&[words.len() as i64], first].concat());
        if rest.is_empty() {
            return self.engine.send_bytes(envelope, first);
        }
        self.engine.send_detached(envelope, first);
        self.engine.send_bytes(envelope, bytes(rest))
    }

    async fn receive(&self, source: i32, tag: i32) -> Result<Words> {
        let take = async |source: i32, count: usize| -> Result<_> {
            let peer = if source == ANY_SOURCE { PeerId(u32::MAX) } else { self.peer(source) };
            let context = self.context.on(Channel::Internal);
            let receive =
                self.engine.post_bytes(Envelope { context, source, tag, peer }, count * size_of::<i64>());
            self.health.finish(&receive).await?;
            let words: Words =
                receive.bytes().as_chunks().0.iter().copied().map(i64::from_le_bytes).collect();
            Ok((words, receive.operation().outcome().source))
        };
        let (mut words, source) = take(source, 1 + FIRST_WORDS).await?;
        let len = words.remove(0) as usize;
        if len > FIRST_WORDS {
            words.extend(take(source, len - FIRST_WORDS).await?.0);
        }
        words.truncate(len);
        Ok(words)
    }

    fn ahead(&self, rank: i32, distance: i32) -> i32 {
        self.behind(rank, self.size() - distance)
    }

    fn behind(&self, rank: i32, distance: i32) -> i32 {
        (rank - distance).rem_euclid(self.size())
    }
}

/// What every process calls `peer`.
pub(super) fn name_of(engine: &Engine, peer: PeerId) -> Result<[i64; 2]> {
    let name = engine.directory()?.info(peer).name;
    Ok([name.job as i64, name.rank.into()])
}

/// The children of `position` in a binomial tree of `size`, the largest subtree first.
fn children(position: i32, size: i32) -> impl DoubleEndedIterator<Item = i32> {
    let is_below = move |step: &i32| position & (*step | (step - 1)) == 0 && *step < size - position;
    powers_of_two().rev().filter(is_below).map(move |step| position + step)
}

fn powers_of_two() -> impl DoubleEndedIterator<Item = i32> {
    (0..i32::BITS - 1).map(|bit| 1 << bit)
}
