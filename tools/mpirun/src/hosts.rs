//! Lists of hosts, from `--host` and from host files.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Read};
use std::net::{IpAddr, UdpSocket};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

use crate::plan::MAX_RANKS;

/// Room for a line for each rank of the largest job.
const MAX_FILE: u64 = 128 << 20;

/// A host and the slots that one mention of it offers.
#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    /// As it was typed, with any `user@`. Case does not tell hosts apart.
    pub name: String,
    /// `None` means one for each core.
    pub slots: Option<u32>,
    /// The most ranks that the host may run, even when oversubscribed.
    pub max_slots: Option<u32>,
}

impl Entry {
    /// Equal for two mentions of one host.
    pub fn key(&self) -> String {
        self.name.to_ascii_lowercase()
    }
}

/// Reads `a,b:4`. A host without a count has no `slots`.
pub fn parse_list(list: &str) -> Result<Vec<Entry>> {
    let words = list.split([',', ' ', '\t', '\r', '\n']).filter(|word| !word.is_empty());
    let entries = words.map(parse_word).collect::<Result<Vec<_>>>()?;
    ensure!(!entries.is_empty(), "the list names no host");
    Ok(entries)
}

/// Reads a host file, whose lines are `NAME`, `NAME:SLOTS` or `NAME slots=N max_slots=N`.
pub fn read_file(path: &Path) -> Result<Vec<Entry>> {
    let text = File::open(path).and_then(|file| io::read_to_string(file.take(MAX_FILE + 1)));
    let text = text.with_context(|| format!("cannot read the host file {}", path.display()))?;
    ensure!(
        text.len() as u64 <= MAX_FILE,
        "the host file {} is larger than {} MiB",
        path.display(),
        MAX_FILE >> 20
    );
    let mut entries = Vec::new();
    let lines = text.trim_start_matches('\u{feff}').lines().flat_map(|line| line.split('\r'));
    for (number, line) in (1..).zip(lines) {
        entries.extend(parse_line(line).with_context(|| format!("{}, line {number}", path.display()))?);
    }
    ensure!(!entries.is_empty(), "the host file {} names no host", path.display());

    // Schedulers write a host's name once for each of its slots.
    let mut mentions = HashMap::<String, u32>::new();
    entries.iter().for_each(|entry| *mentions.entry(entry.key()).or_default() += 1);
    for entry in entries.iter_mut().filter(|entry| mentions[&entry.key()] > 1) {
        entry.slots.get_or_insert(1);
    }
    Ok(entries)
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

fn parse_line(line: &str) -> Result<Option<Entry>> {
    let line = line.split('#').next().unwrap_or_default();
    let line = line.split('=').map(str::trim).collect::<Vec<_>>().join("=");
    let line = line.split(':').map(str::trim).collect::<Vec<_>>().join(":");
    let mut words = line.split_whitespace();
    let Some(first) = words.next() else { return Ok(None) };
    let mut entry = parse_word(first)?;
    for word in words {
        let Some((key, value)) = word.split_once('=') else {
            bail!("unexpected '{word}'; write one host on each line, as NAME, NAME:N or NAME slots=N");
        };
        match key.to_ascii_lowercase().replace('-', "_").as_str() {
            "slots" | "cpu" | "count" => {
                ensure!(entry.slots.replace(count(value)?).is_none(), "the slots are given twice");
            }
            "max_slots" => entry.max_slots = Some(count(value)?),
            "user" | "username" => entry.name = checked_name(&format!("{value}@{}", entry.name))?,
            _ => bail!("unknown setting '{key}'; the settings are slots, max_slots and user"),
        }
    }
    entry.slots = entry.slots.or(entry.max_slots);
    ensure!(entry.max_slots.is_none() || entry.slots <= entry.max_slots, "slots is more than max_slots");
    Ok(Some(entry))
}

fn parse_word(word: &str) -> Result<Entry> {
    let (name, slots) = match word.rsplit_once(':') {
        Some((name, slots)) if !word.ends_with(']') && word.parse::<IpAddr>().is_err() => {
            (name, Some(count(slots)?))
        }
        _ => (word, None),
    };
    let name = name.strip_prefix('[').and_then(|name| name.strip_suffix(']')).unwrap_or(name);
    Ok(Entry { name: checked_name(name)?, slots, max_slots: None })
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

fn count(text: &str) -> Result<u32> {
    let count = text.parse().ok().filter(|count| (1..=MAX_RANKS).contains(count));
    count.with_context(|| format!("'{text}' is not a number of slots from 1 to {MAX_RANKS}"))
}
