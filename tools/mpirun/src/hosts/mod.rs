//! Lists of hosts, from `--host` and from host files.

mod pool;

use std::collections::{HashMap, HashSet};
use std::net::{IpAddr, UdpSocket};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use ferry_mca::text_file;

pub use self::pool::Pool;
use crate::placement::BindTo;
use crate::plan::MAX_RANKS;

/// Room for a line for each rank of the largest job.
const MAX_FILE: u64 = 256 << 20;

/// A host and the slots that one mention of it offers.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Entry {
    /// As it was typed, with any `user@`. Case does not tell hosts apart.
    pub name: String,
    /// `None` means one for each core.
    pub slots: Option<u32>,
    /// The most ranks that the host may run, even when oversubscribed.
    pub max_slots: Option<u32>,
    /// Where its ssh server listens.
    pub port: Option<u16>,
    pub bind_to: Option<BindTo>,
}

/// A word of a list, or a line of a file.
pub enum Mention {
    Host(Entry),
    /// `+nK`, with any slots.
    Nth(usize, Option<u32>),
    /// `+e:N`, or `+e` for all.
    Unused(Option<usize>),
    /// `^NAME`.
    Except(String),
}

impl Entry {
    pub fn new(name: &str, slots: Option<u32>) -> Result<Self> {
        Ok(Self { name: checked_name(name)?, slots, ..Self::default() })
    }

    /// Equal for two mentions of one host.
    pub fn key(&self) -> String {
        self.name.to_ascii_lowercase()
    }
}

/// Reads `a,b:4`. A bare name has one slot, unless `is_choice` says that it chooses among the `pool`.
pub fn parse_list(
    list: &str,
    pool: &Pool,
    is_choice: bool,
    used: &mut HashSet<String>,
) -> Result<Vec<Entry>> {
    let excluding = list.trim_start().strip_prefix("!^").or(list.trim_start().strip_prefix('^'));
    let words = excluding.unwrap_or(list).split([',', ' ', '\t', '\r', '\n']).filter(|word| !word.is_empty());
    let (mut entries, mut excluded) = (Vec::new(), HashSet::new());
    for word in words {
        let per_core = word.strip_suffix(":*").or(word.strip_suffix(":auto"));
        match parse_word(per_core.unwrap_or(word))? {
            Mention::Host(entry) if excluding.is_some() => drop(excluded.insert(entry.key())),
            Mention::Except(key) => drop(excluded.insert(key)),
            Mention::Host(entry) => {
                let listed = if is_choice { pool.like(&entry) } else { Vec::new() };
                ensure!(
                    !is_choice || !listed.is_empty(),
                    "it names {}, which is not in the host file",
                    entry.name
                );
                used.insert(entry.key());
                match (entry.slots, per_core, listed.first()) {
                    (None, None, Some(_)) => entries.extend(listed),
                    (None, None, None) => entries.push(Entry { slots: Some(1), ..entry }),
                    (slots, _, first) => {
                        entries.push(Entry { slots, max_slots: None, ..first.cloned().unwrap_or(entry) })
                    }
                }
            }
            relative => entries.extend(pool.resolve(&relative, used)?),
        }
    }
    let entries = pool.without(entries, &excluded);
    ensure!(!entries.is_empty(), "the list names no host");
    Ok(entries)
}

/// Reads a host file, whose lines are `NAME`, `NAME:SLOTS` or `NAME slots=N max_slots=N`.
pub fn read_file(path: &Path, pool: &Pool) -> Result<Vec<Entry>> {
    let (mut entries, mut excluded, mut used) = (Vec::new(), HashSet::new(), HashSet::new());
    read_lines(path, "host file", |line, _| {
        match parse_line(line)? {
            Mention::Except(key) => drop(excluded.insert(key)),
            mention => entries.extend(pool.resolve(&mention, &mut used)?),
        }
        Ok(())
    })?;
    let mut entries = pool.without(entries, &excluded);
    ensure!(!entries.is_empty(), "the host file {} names no host", path.display());

    // Schedulers write a host's name once for each of its slots.
    let mut mentions = HashMap::<String, u32>::new();
    entries.iter().for_each(|entry| *mentions.entry(entry.key()).or_default() += 1);
    for entry in entries.iter_mut().filter(|entry| mentions[&entry.key()] > 1) {
        entry.slots.get_or_insert(1);
    }
    Ok(entries)
}

/// Gives `read` each line that has more than a comment, with the words that say where it is. `kind` is for messages.
pub fn read_lines(path: &Path, kind: &str, mut read: impl FnMut(&str, &str) -> Result<()>) -> Result<()> {
    let bytes = text_file::read(path, MAX_FILE)
        .with_context(|| format!("cannot read the {kind} {}", path.display()))?;
    for (number, line) in text_file::lines(&bytes) {
        let origin = format!("{}, line {number}", path.display());
        let line = line.context(origin.clone())?.split('#').next().unwrap_or_default().trim();
        if !line.is_empty() {
            read(line, &origin).context(origin)?;
        }
    }
    Ok(())
}

/// Whether the lower-case `name` means the host called `own_name`, judged without asking a name server.
pub fn is_local(name: &str, own_name: &str) -> bool {
    if let Ok(address) = name.parse::<IpAddr>() {
        return address.is_loopback() || UdpSocket::bind((address, 0)).is_ok();
    }
    let own_name = own_name.to_ascii_lowercase();
    let shortens = |long: &str, short| long.split('.').next() == Some(short);
    let for_slurm = std::env::var("SLURMD_NODENAME").is_ok_and(|node| node.eq_ignore_ascii_case(name));
    for_slurm
        || name == "localhost"
        || name == own_name
        || shortens(name, &own_name)
        || shortens(&own_name, name)
}

fn parse_line(line: &str) -> Result<Mention> {
    let line = line.split('=').map(str::trim).collect::<Vec<_>>().join("=");
    let line = line.split(':').map(str::trim).collect::<Vec<_>>().join(":");
    let mut words = line.split_whitespace();
    let mention = parse_word(words.next().unwrap_or_default())?;
    let mut entry = match &mention {
        Mention::Host(entry) => entry.clone(),
        Mention::Nth(_, slots) => Entry { slots: *slots, ..Entry::default() },
        _ => Entry::default(),
    };
    for word in words {
        let Some((key, value)) = word.split_once('=') else {
            bail!("unexpected '{word}'; write one host on each line, as NAME, NAME:N or NAME slots=N");
        };
        match key.to_ascii_lowercase().replace('-', "_").as_str() {
            "slots" | "cpu" | "count" => {
                ensure!(entry.slots.replace(count(value)?).is_none(), "the slots are given twice");
            }
            "max_slots" | "slots_max" | "max_cpu" | "cpu_max" | "max_count" | "count_max" => {
                entry.max_slots = Some(count(value)?)
            }
            "user" | "username" | "user_name" => {
                entry.name = checked_name(&format!("{value}@{}", entry.name))?
            }
            "port" => {
                entry.port = Some(value.parse().ok().with_context(|| format!("'{value}' is not a port"))?)
            }
            "binding" => entry.bind_to = Some(value.parse()?),
            // Each host finds out its own addresses and processors.
            "ifhn" | "boards" | "sockets" | "sockets_per_board" | "cores" | "cores_per_socket" => {}
            _ => bail!("unknown setting '{key}'; the settings are slots, max_slots, user, port and binding"),
        }
    }
    entry.slots = entry.slots.or(entry.max_slots);
    ensure!(entry.max_slots.is_none() || entry.slots <= entry.max_slots, "slots is more than max_slots");
    Ok(match mention {
        Mention::Host(_) => Mention::Host(entry),
        Mention::Nth(number, _) => Mention::Nth(number, entry.slots),
        other => other,
    })
}

fn parse_word(word: &str) -> Result<Mention> {
    let (name, slots) = match word.rsplit_once(':') {
        Some((name, slots)) if !word.ends_with(']') && word.parse::<IpAddr>().is_err() => {
            (name, Some(count(slots)?))
        }
        _ => (word, None),
    };
    if name.eq_ignore_ascii_case("+e") {
        return Ok(Mention::Unused(slots.map(|hosts| hosts as usize)));
    }
    if let Some(Ok(number)) = name.to_ascii_lowercase().strip_prefix("+n").map(str::parse) {
        return Ok(Mention::Nth(number, slots));
    }
    if let Some(name) = name.strip_prefix('^') {
        return Ok(Mention::Except(Entry::new(name, None)?.key()));
    }
    let name = name.strip_prefix('[').and_then(|name| name.strip_suffix(']')).unwrap_or(name);
    Entry::new(name, slots).map(Mention::Host)
}

/// A name goes onto the launch agent's command line, where it must not pass for an option.
fn checked_name(name: &str) -> Result<String> {
    let plain = |part: &str| {
        (1..=255).contains(&part.len())
            && !part.starts_with('-')
            && part.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
    };
    let (user, host) = name.split_at(name.find('@').map_or(0, |at| at + 1));
    let valid = user.strip_suffix('@').is_none_or(plain) && (plain(host) || host.parse::<IpAddr>().is_ok());
    ensure!(valid, "'{}' is not a host name or an IP address", name.escape_debug());
    Ok(name.to_owned())
}

pub fn count(text: &str) -> Result<u32> {
    let count = text.parse().ok().filter(|&count| count <= MAX_RANKS);
    count.with_context(|| format!("'{text}' is not a number of slots from 0 to {MAX_RANKS}"))
}
