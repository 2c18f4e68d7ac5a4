//! Starting a job, and being started.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::rc::Rc;

use ferry_control::launcher_request::{LauncherRequest, Spawn, SpawnProgram};
use ferry_core::PeerId;

use super::ports::time_limit;
use super::{Dynamic, INITIAL_ERRHANDLER, joined, rooted};
use crate::comm::{Comm, Team};
use crate::errhandler::Errhandler;
use crate::error::{ErrorClass, Result, bail};
use crate::group::Group;
use crate::handle::Handle;
use crate::info::Info;

/// The info keys of the standard, of Open MPI and of MPICH, and the flag that takes the value of each.
const KEYS: &[(&[&str], &str)] = &[
    (&["host", "hosts"], "--hosts"),
    (&["hostfile", "machinefile"], "--hostfile"),
    (&["add-host"], "--add-host"),
    (&["add-hostfile"], "--add-hostfile"),
    (&["wdir"], "--wdir"),
    (&["path"], "--path"),
    (&["env", "ompi_param"], "-x"),
    (&["map_by", "PMIX_MAPBY"], "--map-by"),
    (&["rank_by", "PMIX_RANKBY"], "--rank-by"),
    (&["bind_to", "PMIX_BINDTO"], "--bind-to"),
    (&["npernode"], "--npernode"),
    (&["ppr", "PMIX_PPR"], "--ppr"),
    (&["ompi_preload_files"], "--preload-files"),
];

/// The keys that are true or false, and their flags.
const SWITCHES: &[(&str, &str)] = &[
    ("pernode", "--pernode"),
    ("display_map", "--display-map"),
    ("ompi_preload_binary", "--preload-binary"),
];

/// One of the commands to spawn.
pub struct Program {
    /// The program.
    pub command: OsString,
    /// Its arguments, without its own name.
    pub arguments: Vec<OsString>,
    /// How many copies to start.
    pub maxprocs: i32,
    /// Where and how.
    pub info: Info,
}

/// The outcome of a spawn.
pub struct Spawned {
    /// The intercommunicator to the new processes.
    pub comm: Result<Handle<Comm>>,
    /// For each program, how many copies were asked for and how many were to start.
    counts: Vec<[i64; 2]>,
}

impl Spawned {
    /// How many processes were asked for. It is 0 if the root's arguments were bad.
    pub fn asked(&self) -> usize {
        self.counts.iter().map(|&[asked, _]| asked as usize).sum()
    }

    /// An error code for each of those.
    pub fn codes(&self) -> impl Iterator<Item = i32> {
        let code = |started: bool| if started && self.comm.is_ok() { 0 } else { ErrorClass::Spawn as i32 };
        self.counts
            .iter()
            .flat_map(move |&[asked, granted]| (0..asked).map(move |index| code(index < granted)))
    }
}

impl Dynamic {
    /// `MPI_Comm_spawn` and `MPI_Comm_spawn_multiple`. `programs` is asked only at the root.
    pub fn spawn(
        &self,
        comm: &Comm,
        root: i32,
        programs: impl FnOnce() -> Result<Vec<Program>>,
    ) -> Result<Spawned> {
        let team = rooted(comm, root)?;
        let (id, mut counts) = (self.engine.unique_number()?, Vec::new());
        let start = || {
            let programs = programs()?;
            let spawn = describe(id, &programs)?;
            counts.extend(
                programs
                    .iter()
                    .zip(&spawn.programs)
                    .flat_map(|(ours, its)| [i64::from(ours.maxprocs), its.ranks.into()]),
            );
            self.ask_launcher(LauncherRequest::Spawn(spawn), ErrorClass::Spawn)
        };
        let started = (comm.rank() == root).then(start).transpose();
        let counts = team.tell(root, counts)?.as_chunks().0.into();
        let met = team.handshake(root, ErrorClass::Spawn, |message, last| {
            started.clone()?;
            self.swap_at(id, message, last)
        });
        Ok(Spawned { comm: met.and_then(|met| joined(comm, met).into_handle()), counts })
    }

    /// The children's side of a spawn, in which their whole job takes part.
    pub(super) fn meet_parent(&self, id: u64, errhandler: Rc<Errhandler>) -> Result<Handle<Comm>> {
        let world = Rc::new(Group::range(PeerId(0), self.engine.job()?.size()));
        let team =
            Team::of_group(self.engine, world.clone(), b"parent")?.expect("a process is in its own job");
        let (context, parents) =
            team.handshake(0, ErrorClass::Spawn, |message, last| self.swap_at(id, message, last))?;
        let parents = Some(world.derive(parents));
        let comm = self.comms.make(context, world, parents, team.rank(), errhandler);
        comm.set_name(b"MPI_COMM_PARENT");
        comm.into_handle()
    }

    fn swap_at(&self, id: u64, message: Vec<u8>, last: bool) -> Result<Vec<u8>> {
        self.ask_launcher(LauncherRequest::Swap { id, message: message.into(), last }, ErrorClass::Spawn)
    }
}

fn describe(id: u64, programs: &[Program]) -> Result<Spawn> {
    let Some(first) = programs.first() else { bail!(Arg, "there are no commands to spawn") };
    let described = programs.iter().map(Program::describe).collect::<Result<Vec<_>>>()?;
    if described.iter().all(|program| program.ranks == 0) {
        bail!(Arg, "maxprocs, or the info key \"soft\", leaves no process to spawn");
    }
    let directory = std::env::current_dir().ok().map(Into::into);
    Ok(Spawn { id, directory, programs: described, timeout: time_limit(&first.info)? })
}

impl Program {
    fn describe(&self) -> Result<SpawnProgram> {
        let Self { command, arguments, maxprocs, info } = self;
        if *maxprocs < 0 {
            bail!(Arg, "maxprocs is {maxprocs}, which is negative");
        }
        let ranks = match info.text("soft") {
            None => *maxprocs,
            Some(list) => match most_allowed(list, (*maxprocs).into()) {
                Some(ranks) => ranks as i32,
                None => bail!(
                    InfoValue,
                    "soft = \"{list}\" is not a list of A, A:B or A:B:C with a number from 0 to {maxprocs}"
                ),
            },
        };
        let command = std::iter::once(command).chain(arguments).cloned().collect();
        Ok(SpawnProgram { command, ranks: ranks as u32, flags: flags(info)? })
    }
}

/// What the info keys say, as flags of mpirun's.
fn flags(info: &Info) -> Result<Vec<OsString>> {
    if info.flag("ompi_non_mpi") == Some(true) {
        bail!(InfoValue, "ompi_non_mpi is not supported; a program that is spawned must call MPI_Init");
    }
    let mut flags = Vec::new();
    for (keys, flag) in KEYS {
        let values = keys.iter().filter_map(|key| info.get(key));
        let lines = values.flat_map(|value| value.split(|&byte| byte == b'\n' && *flag == "-x"));
        flags.extend(
            lines
                .filter(|line| !line.is_empty())
                .flat_map(|line| [flag.into(), OsStr::from_bytes(line).into()]),
        );
    }
    let set = SWITCHES.iter().filter(|(key, _)| info.flag(key) == Some(true));
    flags.extend(set.map(|(_, flag)| flag.into()));
    let handler = INITIAL_ERRHANDLER.name();
    if let Some(choice) = info.text(handler) {
        flags.extend(["-x".into(), format!("FERRY_ARG_MCA_{handler}={choice}").into()]);
    }
    Ok(flags)
}

/// The greatest number from 0 to `most` in a list of Fortran triplets.
fn most_allowed(list: &str, most: i64) -> Option<i64> {
    let mut best = None;
    for triplet in list.split(',') {
        let numbers = triplet.split(':').map(|number| number.trim().parse::<i32>().ok().map(i64::from));
        let (least, greatest, step) = match numbers.collect::<Option<Vec<_>>>()?[..] {
            [only] => (only, only, 1),
            [first, last] => (first, last, 1),
            [first, last, step] if step > 0 => (first, last, step),
            [first, last, step] if step < 0 => (last + (first - last).rem_euclid(step), first, -step),
            _ => return None,
        };
        let top = greatest.min(most);
        let found = top - (top - least).rem_euclid(step);
        best = best.max((found >= least.max(0)).then_some(found));
    }
    best
}

#[cfg(test)]
mod tests {
    #[test]
    fn soft_lists_give_their_greatest_member_within_maxprocs() {
        let cases = [
            ("1:4", 9, Some(4)),
            ("2:10:2,7", 7, Some(7)),
            ("2:10:2, 7", 9, Some(8)),
            ("10:1:-3", 6, Some(4)),
            ("1,2,4,8", 7, Some(4)),
            ("0:9", 0, Some(0)),
            ("5:9", 4, None),
            ("-3:-1", 4, None),
            ("1:9:0", 4, None),
            ("1,two", 4, None),
        ];
        for (list, most, expected) in cases {
            assert_eq!(super::most_allowed(list, most), expected, "{list}");
        }
    }
}
