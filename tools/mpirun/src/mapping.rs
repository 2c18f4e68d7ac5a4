//! Which host each rank runs on.

use std::collections::VecDeque;
use std::str::FromStr;

use anyhow::{Context, Result, bail, ensure};

use crate::plan::MAX_RANKS;
use crate::topology::Level;

/// The value of `--map-by`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct MapBy {
    /// The objects that ranks are dealt to in turn. `None` fills slots in order.
    pub level: Option<Level>,
    /// `ppr`: this many ranks go to each object, whatever the slots.
    pub per_object: Option<u32>,
    /// `PE`: the cores for each rank.
    pub cores: Option<u32>,
    /// `HWTCPUS`: hardware threads count as cores.
    pub threads_are_cores: bool,
    /// `NOOVERSUBSCRIBE`: more ranks than slots is an error.
    pub strict: bool,
}

impl MapBy {
    /// What counts as a core.
    pub fn unit(&self) -> Level {
        if self.threads_are_cores || self.level == Some(Level::Thread) { Level::Thread } else { Level::Core }
    }

    /// The objects that a host must count for [`assign`].
    pub fn counted(&self) -> Level {
        self.level.filter(|_| self.per_object.is_some()).unwrap_or(self.unit())
    }
}

impl FromStr for MapBy {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let text = text.to_ascii_lowercase();
        let mut words = text.split([':', ',']);
        let mut policy = Self::default();
        match words.next().unwrap_or_default() {
            "" | "slot" => {}
            "ppr" => {
                let (count, level) = words.next().zip(words.next()).context("write ppr:N:OBJECT")?;
                (policy.per_object, policy.level) = (Some(positive(count)?), Some(level.parse()?));
            }
            level => policy.level = Some(level.parse()?),
        }
        for word in words {
            match word.split_once('=') {
                Some(("pe", cores)) => policy.cores = Some(positive(cores)?),
                None if word == "oversubscribe" => {}
                None if word == "nooversubscribe" => policy.strict = true,
                None if word == "hwtcpus" => policy.threads_are_cores = true,
                _ => bail!("'{word}' is not one of PE=N, HWTCPUS, OVERSUBSCRIBE and NOOVERSUBSCRIBE"),
            }
        }
        Ok(policy)
    }
}

/// The value of `--bind-to`. [`Level::Host`] leaves ranks unbound.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct BindTo(pub Level);

impl FromStr for BindTo {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let text = text.to_ascii_lowercase();
        let mut words = text.split([':', ',']);
        let level = match words.next().unwrap_or_default() {
            "none" => Level::Host,
            level => level.parse().ok().context("choose none, hwthread, core, l3cache, numa or package")?,
        };
        match words.find(|word| !["overload-allowed", "if-supported"].contains(word)) {
            Some(word) => bail!("'{word}' is not one of overload-allowed and if-supported"),
            None => Ok(Self(level)),
        }
    }
}

/// Slots that a program may use.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Offer {
    pub host: u32,
    /// `None` means one for each core.
    pub slots: Option<u32>,
    pub max_slots: Option<u32>,
}

/// What one program needs.
#[derive(Clone, Debug)]
pub struct Demand {
    /// `None` means one in each slot.
    pub ranks: Option<u32>,
    pub offers: Vec<Offer>,
}

/// The host of each rank of each program. `objects` has each host's count of [`MapBy::counted`], and
/// `load` the ranks that it runs already.
pub fn assign(demands: &[Demand], policy: &MapBy, objects: &[u32], load: &[u32]) -> Result<Vec<Vec<u32>>> {
    let mut load = load.to_vec();
    let mut programs = Vec::new();
    for demand in demands {
        let offers = sized(&demand.offers, policy, objects);
        let slots = offers.iter().fold(0u32, |sum, offer| sum.saturating_add(offer.1));
        let ranks = demand.ranks.unwrap_or(slots);
        let total = ranks.saturating_add(load.iter().sum());
        ensure!(total <= MAX_RANKS, "{total} ranks are over the limit of {MAX_RANKS}");

        let mut limit = vec![None; objects.len()];
        for offer in &demand.offers {
            let limit = &mut limit[offer.host as usize];
            *limit = offer.max_slots.map(|most| most.saturating_add(limit.unwrap_or(0))).or(*limit);
        }
        let mut mapper = Mapper { load: &mut load, limit, wanted: ranks as usize, hosts: Vec::new() };
        let by_host = policy.level == Some(Level::Host) && policy.per_object.is_none();
        mapper.place(&mapper.still_free(&offers), by_host);
        let full = mapper.hosts.len() < mapper.wanted;
        ensure!(!(full && policy.strict), "{ranks} ranks do not fit in {slots} slots with NOOVERSUBSCRIBE");
        while mapper.hosts.len() < mapper.wanted {
            ensure!(mapper.place(&offers, by_host), "{ranks} ranks do not fit in the hosts' max_slots");
        }
        programs.push(mapper.hosts);
    }
    Ok(programs)
}

/// Hosts with their numbers of slots.
fn sized(offers: &[Offer], policy: &MapBy, objects: &[u32]) -> Vec<(usize, u32)> {
    let mut seen = vec![false; objects.len()];
    let size = |offer: &Offer| {
        let host = offer.host as usize;
        let repeated = std::mem::replace(&mut seen[host], true);
        match policy.per_object {
            Some(_) if repeated => (host, 0),
            Some(each) => (host, each.saturating_mul(objects[host])),
            None => (host, offer.slots.unwrap_or((objects[host] / policy.cores.unwrap_or(1)).max(1))),
        }
    };
    offers.iter().map(size).collect()
}

struct Mapper<'a> {
    /// The ranks on each host, earlier programs' included.
    load: &'a mut [u32],
    limit: Vec<Option<u32>>,
    wanted: usize,
    hosts: Vec<u32>,
}

impl Mapper<'_> {
    /// The slots that earlier programs left.
    fn still_free(&self, offers: &[(usize, u32)]) -> Vec<(usize, u32)> {
        let mut used = self.load.to_vec();
        let subtract = |&(host, slots): &(usize, u32)| {
            let taken = slots.min(used[host]);
            used[host] -= taken;
            (host, slots - taken)
        };
        offers.iter().map(subtract).collect()
    }

    /// Goes once through the slots, and says whether it placed any rank.
    fn place(&mut self, offers: &[(usize, u32)], by_host: bool) -> bool {
        let before = self.hosts.len();
        let mut queue: VecDeque<_> = if by_host { self.merged(offers) } else { offers.to_vec() }.into();
        while self.hosts.len() < self.wanted
            && let Some((host, slots)) = queue.pop_front()
        {
            if slots == 0 || self.limit[host].is_some_and(|limit| self.load[host] >= limit) {
                continue;
            }
            self.load[host] += 1;
            self.hosts.push(host as u32);
            if by_host { queue.push_back((host, slots - 1)) } else { queue.push_front((host, slots - 1)) }
        }
        self.hosts.len() > before
    }

    /// Moves all of a host's slots to its first mention.
    fn merged(&self, offers: &[(usize, u32)]) -> Vec<(usize, u32)> {
        let mut total = vec![0u32; self.load.len()];
        offers.iter().for_each(|&(host, slots)| total[host] = total[host].saturating_add(slots));
        offers.iter().map(|&(host, _)| (host, std::mem::take(&mut total[host]))).collect()
    }
}

fn positive(text: &str) -> Result<u32> {
    text.parse().ok().filter(|&count| count > 0).with_context(|| format!("'{text}' is not a positive number"))
}
