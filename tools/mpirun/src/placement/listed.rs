//! Placements that name a host for each rank: rank files, sequential files and MPICH's rank maps.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use ferry_sys::topology::Level;

use super::machine::CpuSpec;
use super::policy::numbers;
use crate::hosts::{self, Entry, Pool};
use crate::plan::MAX_RANKS;

/// The CPUs of one rank.
#[derive(Clone, Debug)]
pub struct Pin {
    pub cpus: CpuSpec,
    /// The file and the line.
    pub origin: String,
}

/// The host of each rank in turn, and its CPUs if they were given.
pub type Listing = Vec<(Entry, Option<Pin>)>;

/// Reads lines such as `rank 0=node1 slot=1:0-2`. With `physical`, the slots are the kernel's numbers for CPUs.
pub fn read_rankfile(path: &Path, pool: &Pool, physical: bool) -> Result<Listing> {
    let mut ranks = BTreeMap::new();
    hosts::read_lines(path, "rank file", |line, origin| {
        let (rank, host, slots) = rank_line(line)?;
        let cpus = |slots| {
            if physical {
                numbers(slots).map(|cpus| CpuSpec::Physical(cpus, Level::Core))
            } else {
                slots.parse()
            }
        };
        let pin = slots.as_deref().map(cpus).transpose()?.map(|cpus| Pin { cpus, origin: origin.into() });
        let earlier = ranks.insert(rank, (pool.one(&host)?, pin));
        ensure!(earlier.is_none(), "rank {rank} has a line already");
        Ok(())
    })?;
    let missing = (0..).find(|rank| !ranks.contains_key(rank)).unwrap_or_default();
    ensure!(
        missing > 0 && missing as usize == ranks.len(),
        "the rank file {} has no line for rank {missing}",
        path.display()
    );
    Ok(ranks.into_values().collect())
}

/// Reads a file that has a host on each line, which cores may follow.
pub fn read_sequence(path: &Path, pool: &Pool) -> Result<Listing> {
    let mut ranks = Vec::new();
    hosts::read_lines(path, "host file", |line, origin| {
        let (host, cores) = match line.split_once(char::is_whitespace) {
            Some((host, rest)) if rest.trim().starts_with(|c: char| c.is_ascii_digit()) => {
                (host, Some(rest.parse()?))
            }
            _ => (line, None),
        };
        ranks.push((pool.one(host)?, cores.map(|cpus| Pin { cpus, origin: origin.into() })));
        Ok(())
    })?;
    ensure!(!ranks.is_empty(), "the host file {} names no host", path.display());
    Ok(ranks)
}

/// Reads `1,0,0,1` or `(vector,(FIRST,HOSTS,EACH),...)`, whose numbers count the hosts of `pool`. It is
/// repeated for as many `ranks` as are wanted.
pub fn rank_map(text: &str, pool: &Pool, ranks: Option<u32>) -> Result<Listing> {
    let text: String = text.split_whitespace().collect();
    let blocks = text.strip_prefix("(vector,");
    let words = blocks.unwrap_or(&text).split(',').map(|word| word.trim_matches(['(', ')']));
    let number = |word: &str| word.parse::<u32>().ok().with_context(|| format!("'{word}' is not a number"));
    let mut places = words.map(number).collect::<Result<Vec<_>>>()?;
    if blocks.is_some() {
        let (triples, []) = places.as_chunks() else { bail!("write each block as (FIRST,HOSTS,EACH)") };
        let block = |&[first, hosts, each]: &[u32; 3]| {
            (first..first.saturating_add(hosts.min(MAX_RANKS)))
                .flat_map(move |host| std::iter::repeat_n(host, each as usize))
        };
        places = triples.iter().flat_map(block).take(MAX_RANKS as usize).collect();
    }
    ensure!(!places.is_empty(), "it names no host");
    let count = ranks.map_or(places.len(), |ranks| ranks.min(MAX_RANKS) as usize);
    places.iter().cycle().take(count).map(|&place| Ok((pool.nth(place as usize)?, None))).collect()
}

fn rank_line(line: &str) -> Result<(u32, String, Option<String>)> {
    let form = "write rank N=HOST slot=CORES";
    let (start, rest) = line.split_once('=').context(form)?;
    let start = start.to_ascii_lowercase();
    let number = start.strip_prefix("rank").context(form)?.trim();
    let rank = number
        .parse()
        .ok()
        .filter(|&rank| rank < MAX_RANKS)
        .with_context(|| format!("'{number}' is not a rank"))?;
    let (host, rest) = rest.trim().split_once(char::is_whitespace).unwrap_or((rest.trim(), ""));
    let slots = match rest.split_once('=') {
        Some((key, slots)) if ["slot", "slots"].contains(&key.trim().to_ascii_lowercase().as_str()) => {
            Some(slots.to_owned())
        }
        None if rest.is_empty() => None,
        _ => bail!("unexpected '{}'; {form}", rest.trim()),
    };
    Ok((rank, host.to_owned(), slots))
}
