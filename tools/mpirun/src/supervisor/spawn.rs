//! Starts a rank's process.

use std::ffi::{OsStr, OsString};
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use ferry_control::ContactInfo;
use ferry_sys::topology::Cpus;
use rustix::fs::Access;
use rustix::pty::{self, OpenptFlags};
use rustix::termios::{self, OptionalActions, OutputModes};
use tokio::process::{Child, Command};

use super::Supervisor;
use super::rank::Rank;
use crate::message::{Cause, JobSpec, Program, Stdin, Windows};
use crate::system;
use crate::tree::Secret;

const PYTHON_UNBUFFERED: &str = "PYTHONUNBUFFERED";

/// A process, and the ends from which its standard output and error are read.
pub struct Spawned {
    pub child: Child,
    pub stdout: OwnedFd,
    pub stderr: OwnedFd,
}

pub fn spawn(supervisor: &Supervisor, rank: &Rank, cpus: Option<&Cpus>) -> Result<Spawned, Cause> {
    let spec = &supervisor.spec;
    let (program, _) = &spec.programs[rank.app as usize];
    let origin = Path::new(spec.directory.as_deref().unwrap_or(".".as_ref()));
    let directory = program.directory.as_ref().map_or(origin.to_owned(), |own| origin.join(own));
    if !directory.is_dir() {
        let reason =
            format!("the working directory {} does not exist; choose one with --wdir", directory.display());
        return Err(Cause::NotStarted { status: 1, reason });
    }
    let words = [&window(spec, rank.number), &spec.start.agent[..], &program.command].concat();
    let name = words[0].display();
    let Some(executable) = locate(spec, program, &words[0], &[&directory, origin]) else {
        return Err(Cause::NotStarted { status: 127, reason: format!("cannot find the program {name}") });
    };

    let mut command = Command::new(executable);
    let index = if spec.start.index_argv { format!("-{}", rank.number) } else { String::new() };
    command.arg0(OsString::from_iter([&*words[0], index.as_ref()])).args(&words[1..]).current_dir(&directory);
    command.envs(spec.variables(program).cloned());
    program.unset.iter().fold(&mut command, Command::env_remove);
    command.envs(spec.start.gpus_each.map(|each| own_gpus(spec, program, rank.local, each)).transpose()?);
    match crate::abi::auditors(spec, program) {
        Ok(Some(auditors)) => command.env("LD_AUDIT", auditors),
        Ok(None) => command.env_remove("LD_AUDIT"),
        Err(error) => return Err(Cause::NotStarted { status: 1, reason: format!("{error:#}") }),
    };
    command.env("PWD", &directory);
    // On a pipe, Python would keep its last lines back, and lose them if the job failed.
    if !spec.terminal && spec.variable(program, PYTHON_UNBUFFERED).is_none() {
        command.env(PYTHON_UNBUFFERED, "1");
    }
    command.envs(supervisor.guard.iter().flat_map(|guard| guard.variables(spec, program, rank.number)));
    describe(&mut command, supervisor, rank);
    command.stdin(match spec.stdin {
        Stdin::Inherited(reader) if reader == rank.number => Stdio::inherit(),
        Stdin::Forwarded(reader) if reader == rank.number => Stdio::piped(),
        Stdin::Everyone => Stdio::piped(),
        _ => Stdio::null(),
    });
    system::confine(&mut command, cpus.map(Cpus::mask), spec.start.memory.as_ref());

    start(command, spec.terminal, spec.start.merge).map_err(|error| {
        let hint = match error.kind() {
            io::ErrorKind::NotFound => "; its #! line or its dynamic loader names a missing file",
            io::ErrorKind::InvalidInput if spec.start.memory.is_some() => {
                "; the host may lack the nodes of --membind"
            }
            _ => "",
        };
        Cause::NotStarted { status: 126, reason: format!("cannot run {name}: {error}{hint}") }
    })
}

fn start(mut command: Command, terminal: bool, merge: bool) -> io::Result<Spawned> {
    let pipe = || io::pipe().map(|(reader, writer)| (OwnedFd::from(reader), OwnedFd::from(writer)));
    // A host has only so many terminals, and a container may have none.
    let (stdout, their_stdout) = if terminal { pseudo_terminal().or_else(|_| pipe()) } else { pipe() }?;
    let (stderr, their_stderr) = pipe()?;
    let their_stderr = if merge { their_stdout.try_clone()? } else { their_stderr };
    let child = command.stdout(their_stdout).stderr(their_stderr).spawn()?;
    Ok(Spawned { child, stdout, stderr })
}

/// The words that put the rank in a window of its own, if it is to have one.
fn window(spec: &JobSpec, rank: u32) -> Vec<OsString> {
    let is_wanted = |windows: &&Windows| windows.ranks.as_ref().is_none_or(|ranks| ranks.contains(&rank));
    let Some(windows) = spec.start.windows.as_ref().filter(is_wanted) else { return Vec::new() };
    let title = format!("Rank {rank}");
    ["xterm", "-T", &title]
        .into_iter()
        .chain(windows.hold.then_some("-hold"))
        .chain(["-e"])
        .map(Into::into)
        .collect()
}

/// Divides the GPUs that the rank would see otherwise, or all of them.
fn own_gpus(
    spec: &JobSpec,
    program: &Program,
    local_rank: u32,
    each: u8,
) -> Result<(&'static str, String), Cause> {
    const VISIBLE: &str = "CUDA_VISIBLE_DEVICES";
    let visible = spec.variable(program, VISIBLE).map(|list| list.to_string_lossy().into_owned());
    let first = local_rank as usize * each as usize;
    let own: Vec<_> = match &visible {
        Some(list) => list.split_terminator(',').skip(first).take(each as usize).map(String::from).collect(),
        None => (first..first + each as usize).map(|gpu| gpu.to_string()).collect(),
    };
    let reason = format!("{VISIBLE} has too few GPUs to give each rank {each}");
    (own.len() == each as usize)
        .then(|| (VISIBLE, own.join(",")))
        .ok_or(Cause::NotStarted { status: 1, reason })
}

/// Tells the process which rank it is, in Ferry's words and in those that job scripts know.
fn describe(command: &mut Command, supervisor: &Supervisor, rank: &Rank) {
    let contact =
        ContactInfo { socket: supervisor.socket.clone(), token: supervisor.token, rank: rank.number };
    command.env(ContactInfo::VARIABLE, contact.to_string());
    if let Some(prefix) = std::env::current_exe().unwrap_or_default().ancestors().nth(2) {
        command.env(ferry_control::PREFIX_VARIABLE, prefix);
    }
    // Whatever started mpirun did not start this rank.
    for name in ["PMI_FD", "PMI_RANK", "PMI_SIZE", "PMIX_NAMESPACE", "PMIX_RANK", Secret::VARIABLE] {
        command.env_remove(name);
    }
    let (size, local_size) = (supervisor.spec.node_map.size(), supervisor.ranks.len() as u32);
    for (name, value) in [
        ("OMPI_COMM_WORLD_RANK", rank.number),
        ("OMPI_COMM_WORLD_SIZE", size),
        ("OMPI_COMM_WORLD_LOCAL_RANK", rank.local),
        ("OMPI_COMM_WORLD_LOCAL_SIZE", local_size),
        ("OMPI_COMM_WORLD_NODE_RANK", rank.local),
        ("MPI_LOCALRANKID", rank.local),
        ("MPI_LOCALNRANKS", local_size),
    ] {
        command.env(name, value.to_string());
    }
}

/// Looks for a bare name in `--path`, then `PATH`, then `directories`; for a path, only in the last.
fn locate(spec: &JobSpec, program: &Program, name: &OsStr, directories: &[&Path]) -> Option<PathBuf> {
    let mut folders = Vec::new();
    if !name.as_bytes().contains(&b'/') {
        let path = spec.variable(program, "PATH");
        let lists = program.search_path.as_deref().into_iter();
        let lists = lists.chain([path.as_deref().unwrap_or(OsStr::new("/usr/bin:/bin"))]);
        folders.extend(lists.flat_map(std::env::split_paths).map(|folder| directories[0].join(folder)));
    }
    folders.extend(directories.iter().map(PathBuf::from));
    let mut files = folders.iter().map(|folder| folder.join(name)).filter(|file| file.is_file());
    // A file that cannot be run is better than none, for the error that it gives.
    files.clone().find(|file| rustix::fs::access(file, Access::EXEC_OK).is_ok()).or_else(|| files.next())
}

/// Programs buffer their output by line, or not at all, only when it goes to a terminal.
fn pseudo_terminal() -> io::Result<(OwnedFd, OwnedFd)> {
    let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
    let ours = pty::openpt(flags)?;
    pty::unlockpt(&ours)?;
    let theirs = pty::ioctl_tiocgptpeer(&ours, flags)?;
    let mut modes = termios::tcgetattr(&theirs)?;
    modes.output_modes.remove(OutputModes::OPOST);
    termios::tcsetattr(&theirs, OptionalActions::Now, &modes)?;
    Ok((ours, theirs))
}
