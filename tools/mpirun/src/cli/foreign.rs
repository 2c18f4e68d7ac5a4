//! Other launchers' flags: those that stand for some of mpirun's, those that mean nothing here, and the rest.

use std::ffi::OsString;

use anyhow::{Result, bail};
use clap::Command;

use super::complete;

/// Flags, and what each stands for. `{}` is a value that follows the flag.
pub const SYNONYMS: &[(&[&str], &str)] = &[
    (&["bynode", "loadbalance", "rr"], "--map-by node"),
    (&["byslot"], "--map-by slot"),
    (&["bycore"], "--map-by core"),
    (&["bysocket"], "--map-by package"),
    (&["pernode"], "-N 1"),
    (&["npersocket"], "--map-by ppr:{}:package"),
    (&["ppr"], "--map-by ppr:{}"),
    (&["cpus-per-proc", "cpus-per-rank"], "--map-by :PE={}"),
    (&["bind-to-core"], "--bind-to core"),
    (&["bind-to-socket"], "--bind-to package"),
    (&["bind-to-none"], "--bind-to none"),
    (&["report-bindings"], "--display bindings"),
    (&["display-map", "display-devel-map", "display-diffable-map"], "--display map"),
    (&["display-allocation", "display-devel-allocation"], "--display allocation"),
    (&["display-topo"], "--display topo"),
    (&["output-proctable"], "--display pids"),
    (&["print-all-exitcodes"], "--display exit-codes"),
    (&["output-directory"], "--output-filename {}"),
    (&["outfile"], "--outfile-pattern {}"),
    (&["errfile"], "--errfile-pattern {}"),
    (&["set-env"], "-x {}"),
    (&["genvnone"], "--genvlist ,"),
    (&["envnone"], "--envlist ,"),
    (&["default-hostfile"], "--mca ras_default_hostfile {}"),
    (&["rmk"], "--mca ras {}"),
    (&["iface"], "--mca btl_tcp_if_include {} --mca btl_quic_if_include {}"),
    (&["enable-x"], "--mca plm_rsh_args -X"),
    (&["usize"], "--universe-size {}"),
    (&["initial-errhandler"], "--mca mpi_initial_errhandler {}"),
    (&["memory-alloc-kinds", "mpi-memory-alloc-kinds"], "--mca mpi_memory_alloc_kinds {}"),
];

/// Flags that ask for what mpirun does anyway, or that tune a part that it lacks, by their numbers of values.
pub const IGNORED: [&[&str]; 3] = [
    &[
        "allow-run-as-root",
        "d",
        "debug",
        "debug-daemons",
        "debug-daemons-file",
        "debug-devel",
        "disable-hostname-propagation",
        "disable-recovery",
        "disable-x",
        "do-not-resolve",
        "enable-auto-cleanup",
        "enable-hostname-propagation",
        "enable-instant-on-support",
        "envall",
        "fwd-mpirun-port",
        "genvall",
        "get-stack-traces",
        "hetero-nodes",
        "hybrid-hosts",
        "leave-session-attached",
        "no-app-prefix",
        "noprefix",
        "novm",
        "pmi-port",
        "q",
        "quiet",
        "report-state-on-timeout",
        "show-progress",
        "use-regexp",
        "v",
        "verbose",
    ],
    &[
        "app-pmix-prefix",
        "cartofile",
        "cf",
        "demux",
        "forward-signals",
        "localhost",
        "personality",
        "pmix-prefix",
        "spawn-timeout",
        "tmpdir",
        "topolib",
    ],
    &["pmixmca", "gpmixmca"],
];

/// Flags without which the job would do something else, and what to do instead.
pub const REFUSED: &[(&[&str], &str)] = &[
    (
        &[
            "enable-recovery",
            "disable-auto-cleanup",
            "continuous",
            "max-restarts",
            "report-child-jobs-separately",
        ],
        "a job always ends, and fails, when a rank fails, unless it runs under --with-ft ulfm",
    ),
    (
        &["s", "preload-binary", "preload-files", "set-cwd-to-session-dir"],
        "mpirun copies no files, so put them at the same path on every host",
    ),
    (
        &["dvm", "terminate", "hnp", "ompi-server", "nameserver", "report-uri", "report-events"],
        "there is no server to share between jobs; they find each other's names through --mca mpi_name_directory",
    ),
    (
        &["debugger", "tv", "gdb", "stop-on-exec", "stop-in-init", "stop-in-app"],
        "start the debugger as the program, or attach it to a process that --display pids shows",
    ),
    (&["xml", "xml-file"], "--tag-output marks each line with its rank and stream"),
    (&["launch-agent"], "the daemon is mpirun itself, and --prefix says where that is"),
    (&["pset"], "the only process sets are mpi://WORLD and mpi://SELF"),
    (&["gpu-subdevs-per-proc"], "choose each rank's device in a wrapper, from $OMPI_COMM_WORLD_LOCAL_RANK"),
    (&["info"], "run ferry-info"),
];

/// The directives of `--runtime-options`, and the flags that they stand for.
const RUNTIME_OPTIONS: &[(&[&str], &str)] = &[
    (&["donotlaunch"], "--do-not-launch"),
    (&["timeout"], "--timeout {}"),
    (&["exec-agent"], "--exec-agent {}"),
    (&["output-proctable"], "--display pids"),
    (&["error-nonzero-status", "abort-nonzero-status", "fwd-environment"], ""),
    (&["show-progress", "spawn-timeout", "default-exec-agent", "aggregate-help-messages"], ""),
    (&["report-state-on-timeout", "get-stack-traces"], ""),
    (&["recoverable", "notifyerrors", "autorestart", "continuous", "max-restarts"], "--continuous"),
    (&["report-child-jobs-separately"], "--report-child-jobs-separately"),
    (&["stop-on-exec", "stop-in-init", "stop-in-app"], "--stop-on-exec"),
];

/// The words that the flag `name` stands for, if it is one of these. `value` takes the next word.
pub fn translate(name: &str, mut value: impl FnMut() -> Result<OsString>) -> Result<Option<Vec<OsString>>> {
    if let Some((_, words)) = SYNONYMS.iter().find(|(names, _)| names.contains(&name)) {
        let value = if words.contains("{}") { value()? } else { OsString::new() };
        return Ok(Some(fill(words, value)));
    }
    if let Some(count) = IGNORED.iter().position(|names| names.contains(&name)) {
        return (0..count).try_for_each(|_| value().map(drop)).map(|()| Some(Vec::new()));
    }
    if !["runtime-options", "rtos"].contains(&name) {
        return Ok(None);
    }
    let mut flags = Vec::new();
    for option in value()?.to_string_lossy().split(',') {
        let (name, value) = option.split_once('=').unwrap_or((option, ""));
        let words = complete(name, RUNTIME_OPTIONS)?;
        let is_off = !words.contains("{}") && (value == "0" || value.starts_with(['f', 'F']));
        if is_off && name.to_ascii_lowercase().contains("nonzero") {
            bail!("{option} is not supported; {}", REFUSED[0].1);
        }
        flags.extend(fill(if is_off { "" } else { words }, value.into()));
    }
    Ok(Some(flags))
}

/// The message for the unknown flag `typed`.
pub fn refusal(typed: &str, parser: &Command) -> String {
    let name = typed.trim_start_matches('-');
    if let Some((_, advice)) = REFUSED.iter().find(|(names, _)| names.contains(&name)) {
        return format!("{typed} is not supported; {advice}");
    }
    let synonyms = SYNONYMS.iter().flat_map(|(names, _)| *names).chain(IGNORED.into_iter().flatten());
    let known =
        parser.get_arguments().flat_map(super::spellings).chain(synonyms.map(|name| name.to_string()));
    match known.map(|known| (strsim::damerau_levenshtein(name, &known), known)).min() {
        Some((edits, nearest)) if edits <= (name.len() / 4).min(3) => {
            let dashes = if nearest.len() > 2 { "--" } else { "-" };
            format!("unknown flag {typed}; did you mean {dashes}{nearest}?")
        }
        _ => format!("unknown flag {typed}; 'mpirun --help' lists the flags"),
    }
}

fn fill(words: &str, value: OsString) -> Vec<OsString> {
    let fill = |word: &str| match word.split_once("{}") {
        Some((before, after)) => OsString::from_iter([before.as_ref(), value.as_os_str(), after.as_ref()]),
        None => word.into(),
    };
    words.split_whitespace().map(fill).collect()
}
