//! The values of `--map-by`, `--rank-by` and `--bind-to`, in Open MPI's and MPICH's words.

use std::path::PathBuf;
use std::str::FromStr;

use anyhow::{Context, Result, anyhow, ensure};
use ferry_sys::topology::{self, Level};

use super::machine::CpuSpec;
use crate::cli::complete;

/// The names of the levels. The first of each is the usual one.
const LEVELS: &[(&[&str], Level)] = &[
    (&["hwthread"], Level::Thread),
    (&["core"], Level::Core),
    (&["l1cache", "l1dcache", "l1icache", "l1ucache"], Level::L1Cache),
    (&["l2cache", "l2dcache", "l2icache", "l2ucache"], Level::L2Cache),
    (&["l3cache", "l3dcache", "l3icache", "l3ucache"], Level::L3Cache),
    (&["numa", "numanode"], Level::Numa),
    (&["package", "socket"], Level::Package),
    (&["board", "machine"], Level::Host),
];

/// How one program's ranks are placed.
#[derive(Clone, Debug, Default)]
pub struct Policy {
    pub map_by: MapBy,
    pub rank_by: Option<RankBy>,
    pub bind_to: Option<BindTo>,
}

/// A host's objects of one level, taken `run` at a time as in MPICH's `core:2`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Objects {
    pub level: Level,
    pub run: u32,
}

/// What ranks are mapped to in turn.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Turn {
    Slot,
    Node,
    Object(Objects),
    /// The lines of a host file.
    Seq,
    Rankfile,
}

#[derive(Clone, Debug, Default)]
pub struct MapBy {
    pub turn: Option<Turn>,
    /// `ppr`: this many ranks go to each object, whatever the slots.
    pub per_object: Option<(u32, Level)>,
    /// `PE`: the cores for each rank.
    pub cores: Option<u32>,
    /// `HWTCPUS`: hardware threads count as cores.
    pub threads_are_cores: bool,
    /// Whether there may be more ranks than slots, if the user said.
    pub oversubscribe: Option<bool>,
    /// `SPAN`: the objects of all hosts have their turns before any has its second.
    pub span: bool,
    /// `NOLOCAL`: mpirun's host gets no rank.
    pub no_local: bool,
    /// `PE-LIST`: the only cores that may be used.
    pub core_list: Option<Vec<u32>>,
    /// `ORDERED`: ranks take those in the order of the list.
    pub ordered: bool,
    /// `FILE`, for [`Turn::Seq`] and [`Turn::Rankfile`].
    pub file: Option<PathBuf>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum RankBy {
    Slot,
    Node,
    Fill,
    /// One rank from each object in turn, of one host or of all. Without a level, they are those of the mapping.
    Object {
        level: Option<Level>,
        span: bool,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub enum BindTo {
    /// [`Level::Host`] leaves ranks unbound.
    Objects(Objects),
    /// Each of a host's ranks in turn takes the next set. Any further ranks are unbound.
    Listed(Vec<CpuSpec>),
    /// The CPUs in the kernel's order.
    RoundRobin,
    /// The cores of [`MapBy::core_list`], all together or one each.
    CoreList { ordered: bool },
}

impl Objects {
    pub const HOST: Self = Self::each(Level::Host);

    pub const fn each(level: Level) -> Self {
        Self { level, run: 1 }
    }
}

impl BindTo {
    pub fn level(&self) -> Option<Level> {
        if let Self::Objects(objects) = self { Some(objects.level) } else { None }
    }
}

impl Policy {
    /// What counts as a core.
    pub fn unit(&self) -> Level {
        let by_thread = self.levels().any(|level| level == Level::Thread);
        if self.map_by.threads_are_cores || by_thread { Level::Thread } else { Level::Core }
    }

    /// The objects that a host's ranks go to in turn. Unless the user chose, they are those that ranks are bound to.
    pub fn mapped(&self) -> Option<Objects> {
        let objects = match (self.map_by.turn, &self.bind_to) {
            (Some(Turn::Object(objects)), _) => objects,
            (None, Some(BindTo::Objects(objects))) => *objects,
            _ => return None,
        };
        (objects.level != Level::Host).then_some(objects)
    }

    /// The levels that it names.
    pub fn levels(&self) -> impl Iterator<Item = Level> {
        let mapped =
            if let Some(Turn::Object(objects)) = self.map_by.turn { Some(objects.level) } else { None };
        let bound = self.bind_to.as_ref().and_then(BindTo::level);
        let ranked = if let Some(RankBy::Object { level, .. }) = self.rank_by { level } else { None };
        [mapped, bound, ranked].into_iter().flatten()
    }
}

impl MapBy {
    /// Adds one `--map-by` to those before it. One that starts with a colon has only modifiers.
    pub fn apply(&mut self, text: &str) -> Result<()> {
        let mut words = pieces(text).into_iter().peekable();
        let first = words.next_if(|word| !word.contains('=')).unwrap_or_default();
        let others = [(&["slot", "none"][..], Turn::Slot), (&["node"], Turn::Node), (&["seq"], Turn::Seq)];
        let others = others.into_iter().chain([(&["rankfile"][..], Turn::Rankfile)]);
        let objects = LEVELS.iter().map(|&(names, level)| (names, Turn::Object(Objects::each(level))));
        if first.eq_ignore_ascii_case("ppr") {
            let (count, level) = words.next().zip(words.next()).context("write ppr:N:OBJECT")?;
            let level =
                if level.eq_ignore_ascii_case("node") { Level::Host } else { complete(&level, LEVELS)? };
            self.per_object = Some((positive(&count)?, level));
            if level == Level::Host {
                self.turn.get_or_insert(Turn::Slot);
            } else {
                self.turn = Some(Turn::Object(Objects::each(level)));
            }
        } else if !first.is_empty() {
            self.per_object.take_if(|(_, level)| *level != Level::Host);
            refuse_devices(&first)?;
            self.turn = Some(complete(&first, &Vec::from_iter(others.chain(objects)))?);
        }
        words.try_for_each(|word| self.modify(&word))
    }

    fn modify(&mut self, word: &str) -> Result<()> {
        type Modifier = fn(&mut MapBy, &str) -> Result<()>;
        const MODIFIERS: &[(&[&str], Modifier)] = &[
            (&["PE"], |map, value| positive(value).map(|cores| map.cores = Some(cores))),
            (&["PE-LIST"], |map, value| numbers(value).map(|list| map.core_list = Some(list))),
            (&["FILE"], |map, value| set(&mut map.file, Some(value.into()))),
            (&["ORDERED"], |map, _| set(&mut map.ordered, true)),
            (&["SPAN"], |map, _| set(&mut map.span, true)),
            (&["NOLOCAL"], |map, _| set(&mut map.no_local, true)),
            (&["HWTCPUS"], |map, _| set(&mut map.threads_are_cores, true)),
            (&["CORECPUS"], |map, _| set(&mut map.threads_are_cores, false)),
            (&["OVERSUBSCRIBE"], |map, _| set(&mut map.oversubscribe, Some(true))),
            (&["NOOVERSUBSCRIBE"], |map, _| set(&mut map.oversubscribe, Some(false))),
            (&["INHERIT", "NOINHERIT"], |_, _| Ok(())),
        ];
        if let Some(Turn::Object(objects)) = &mut self.turn
            && word.starts_with(|c: char| c.is_ascii_digit())
        {
            return positive(word).map(|run| objects.run = run);
        }
        let (name, value) = word.split_once('=').unwrap_or((word, ""));
        complete(name, MODIFIERS)?(self, value)
    }
}

impl FromStr for RankBy {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let (first, modifier) =
            text.split_once(':').map_or((text, None), |(first, rest)| (first, Some(rest)));
        let across = Self::Object { level: None, span: true };
        let others = [
            (&["slot"][..], Self::Slot),
            (&["node"], Self::Node),
            (&["fill"], Self::Fill),
            (&["span"], across),
        ];
        let objects =
            LEVELS.iter().map(|&(names, level)| (names, Self::Object { level: Some(level), span: false }));
        let order = complete(first, &Vec::from_iter(others.into_iter().chain(objects)))?;
        let span =
            modifier.map(|word| complete(word, &[(&["SPAN"], true), (&["FILL"], false)])).transpose()?;
        Ok(match (order, span) {
            (Self::Object { level, .. }, Some(true)) => Self::Object { level, span: true },
            (Self::Object { .. }, Some(false)) => Self::Fill,
            _ => order,
        })
    }
}

impl FromStr for BindTo {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        if let Some(("user", sets)) = text.to_ascii_lowercase().split_once(':') {
            let set = |set: &str| Ok(CpuSpec::Physical(numbers(&set.replace('+', ","))?, Level::Thread));
            return sets.split(',').map(set).collect::<Result<_>>().map(Self::Listed);
        }
        let others = [
            (&["none"][..], Self::Objects(Objects::HOST)),
            (&["rr"], Self::RoundRobin),
            (&["cpu-list", "cpulist"], Self::CoreList { ordered: false }),
        ];
        let objects = LEVELS.iter().map(|&(names, level)| (names, Self::Objects(Objects::each(level))));
        let mut words = text.split([':', ',']);
        let first = words.next().unwrap_or_default();
        refuse_devices(first)?;
        let mut binding = complete(first, &Vec::from_iter(others.into_iter().chain(objects)))?;
        for word in words {
            // Cores are shared whenever a binding that was asked for needs it.
            let idle = ["overload-allowed", "no-overload", "if-supported", "report"];
            match &mut binding {
                Self::Objects(objects) if word.starts_with(|c: char| c.is_ascii_digit()) => {
                    objects.run = positive(word)?
                }
                Self::CoreList { ordered } => {
                    *ordered |= complete(word, &[(&["ordered"], true), (&idle, false)])?
                }
                _ => complete(word, &[(&idle, ())])?,
            }
        }
        Ok(binding)
    }
}

pub fn level_name(level: Level) -> &'static str {
    LEVELS[level as usize].0[0]
}

pub fn numbers(text: &str) -> Result<Vec<u32>> {
    topology::parse_list(text).map_err(|problem| anyhow!(problem))
}

fn refuse_devices(word: &str) -> Result<()> {
    let kind = word.trim_end_matches(|c: char| c.is_ascii_digit()).to_ascii_lowercase();
    let is_device = ["dist", "gpu", "pci", "ib", "en", "eth", "hfi", "hsn"].contains(&kind.as_str());
    ensure!(
        !is_device,
        "placing ranks by a device, as '{word}' does, is not supported; give its cores to --cpu-set"
    );
    Ok(())
}

/// Splits at colons, and at the commas that Open MPI 4 puts between modifiers but not at those in a value.
fn pieces(text: &str) -> Vec<String> {
    let mut pieces: Vec<String> = Vec::new();
    for (index, word) in text.split(':').flat_map(|part| part.split(',').enumerate()) {
        match pieces.last_mut() {
            Some(last) if index > 0 && !word.starts_with(char::is_alphabetic) => *last += &format!(",{word}"),
            _ => pieces.push(word.to_owned()),
        }
    }
    pieces
}

fn set<T>(place: &mut T, value: T) -> Result<()> {
    *place = value;
    Ok(())
}

fn positive(text: &str) -> Result<u32> {
    text.parse().ok().filter(|&count| count > 0).with_context(|| format!("'{text}' is not a positive number"))
}
