//! The hosts that a list chooses among: those of an allocation or of a host file.

use std::collections::{HashMap, HashSet};

use anyhow::{Context, Result, bail, ensure};

use super::{Entry, Mention, parse_line};

#[derive(Clone, Default)]
pub struct Pool {
    entries: Vec<Entry>,
    /// For each host in order, where its entries are.
    places: Vec<Vec<usize>>,
    numbers: HashMap<String, usize>,
}

impl Pool {
    pub fn new(entries: Vec<Entry>) -> Self {
        let (mut places, mut numbers) = (Vec::<Vec<usize>>::new(), HashMap::new());
        for (place, entry) in entries.iter().enumerate() {
            let number = *numbers.entry(entry.key()).or_insert(places.len());
            places.resize(numbers.len(), Vec::new());
            places[number].push(place);
        }
        Self { entries, places, numbers }
    }

    pub fn entries(&self) -> &[Entry] {
        &self.entries
    }

    /// The entries of the host that `entry` names.
    pub fn like(&self, entry: &Entry) -> Vec<Entry> {
        self.numbers.get(&entry.key()).map(|&number| self.of(number)).unwrap_or_default()
    }

    /// The first entry of the host that has this place in the order.
    pub fn nth(&self, number: usize) -> Result<Entry> {
        let places = self.places.get(number).with_context(|| match self.places.len() {
            0 => "hosts can be named by number only in an allocation, or beside --host or --hostfile"
                .to_owned(),
            count => format!("there is no host number {number}; the last is {}", count - 1),
        })?;
        Ok(self.entries[places[0]].clone())
    }

    /// The host that `text` names, by its name or as `+nK`.
    pub fn one(&self, text: &str) -> Result<Entry> {
        match parse_line(text)? {
            Mention::Host(entry) => Ok(entry),
            Mention::Nth(number, _) => self.nth(number),
            _ => bail!("'{text}' does not name one host"),
        }
    }

    /// The entries that `mention` stands for. `used` has the hosts that were named before, and gains these.
    pub fn resolve(&self, mention: &Mention, used: &mut HashSet<String>) -> Result<Vec<Entry>> {
        let entries = match mention {
            Mention::Host(entry) => vec![entry.clone()],
            Mention::Except(_) => Vec::new(),
            Mention::Nth(number, None) => self.like(&self.nth(*number)?),
            Mention::Nth(number, slots) => vec![Entry { slots: *slots, ..self.nth(*number)? }],
            Mention::Unused(count) => {
                let unused = (0..self.places.len())
                    .filter(|&number| !used.contains(&self.entries[self.places[number][0]].key()));
                let unused: Vec<_> = unused.take(count.unwrap_or(usize::MAX)).collect();
                ensure!(
                    unused.len() >= count.unwrap_or(1),
                    "+e needs more hosts than the {} that are unused",
                    unused.len()
                );
                unused.into_iter().flat_map(|number| self.of(number)).collect()
            }
        };
        used.extend(entries.iter().map(Entry::key));
        Ok(entries)
    }

    /// Takes the hosts that are `excluded` from those that were `chosen`, or from all if none was.
    pub fn without(&self, mut chosen: Vec<Entry>, excluded: &HashSet<String>) -> Vec<Entry> {
        if chosen.is_empty() && !excluded.is_empty() {
            chosen.clone_from(&self.entries);
        }
        chosen.retain(|entry| !excluded.contains(&entry.key()));
        chosen
    }

    fn of(&self, number: usize) -> Vec<Entry> {
        self.places[number].iter().map(|&place| self.entries[place].clone()).collect()
    }
}
