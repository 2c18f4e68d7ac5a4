//! What to say about a flag that this mpirun lacks.

use clap::Command;

/// Other launchers' flags, and the nearest thing here.
const EQUIVALENTS: &[(&[&str], &str)] = &[
    (&["bynode", "loadbalance", "rr"], "use --map-by node"),
    (&["byslot", "bycore"], "use --map-by core"),
    (&["bysocket"], "use --map-by package"),
    (&["rank-by"], "ranks are numbered in the order that --map-by deals them out"),
    (&["pernode"], "use -N 1"),
    (&["perhost", "grr", "ntasks-per-node"], "use -N"),
    (&["ntasks"], "use -n"),
    (&["nodelist", "hostlist", "w"], "use --host"),
    (&["npersocket"], "use --map-by ppr:N:package"),
    (&["cpus-per-proc", "cpus-per-rank", "cpus-per-task"], "use --map-by slot:PE=N"),
    (&["bind-to-core", "bind-to-socket", "bind-to-none", "binding", "cpu-bind"], "use --bind-to"),
    (&["cpu-set", "cpu-list", "slot-list"], "run mpirun under taskset; ranks keep within its processors"),
    (
        &["rankfile", "rf", "rankmap", "order-nodes"],
        "list the hosts in rank order in --hostfile, and use --bind-to",
    ),
    (&["membind"], "run each rank under numactl"),
    (&["nooversubscribe"], "use --map-by slot:NOOVERSUBSCRIBE"),
    (&["nolocal", "skip-launch-node"], "leave this host out of --host"),
    (&["display", "display-map", "display-allocation", "display-devel-map"], "use --report-bindings"),
    (&["genvlist", "envlist"], "the whole environment is passed on; -x NAME passes one variable"),
    (&["genvnone", "envnone"], "run mpirun under 'env -i'"),
    (&["prtemca", "pmixmca", "omca", "gomca"], "use --mca"),
    (&["am", "mca-param-file"], "use --tune"),
    (&["app", "configfile"], "put the programs on the command line, with ':' between them"),
    (&["iface"], "use --mca btl_tcp_if_include"),
    (&["localhost"], "use --mca btl_tcp_if_include to choose the network"),
    (&["enable-x", "disable-x"], "give ssh its own flag: --launcher-exec 'ssh -X'"),
    (&["gpus-per-proc"], "choose each rank's device in a wrapper, from $OMPI_COMM_WORLD_LOCAL_RANK"),
    (&["print-all-exitcodes"], "mpirun names the first rank that fails, with its status"),
    (
        &["topolib", "demux", "pmi-port", "hybrid-hosts", "disable-hostname-propagation"],
        "it tunes a part that only MPICH's launcher has, so leave it out",
    ),
    (&["rmk"], "use --launcher"),
    (&["output", "prepend-pattern", "timestamp-output", "label"], "use --tag-output"),
    (
        &["output-filename", "outfile-pattern", "errfile-pattern"],
        "redirect in a wrapper: sh -c './program >out.$OMPI_COMM_WORLD_RANK'",
    ),
    (&["merge-stderr-to-stdout"], "put 2>&1 after the command"),
    (&["xterm", "gdb", "debug"], "start the debugger as the program: mpirun -n 2 xterm -e gdb ./program"),
    (&["v", "verbose"], "use --report-bindings or --mca btl_base_verbose 1"),
    (&["q", "quiet"], "mpirun prints only warnings and failures, so leave it out"),
    (&["info"], "run ferry-info"),
    (&["with-ft", "enable-recovery", "disable-auto-cleanup"], "a job always ends when a rank fails"),
];

/// The message for the unknown flag `typed`.
pub fn refusal(typed: &str, parser: &Command) -> String {
    let name = typed.trim_start_matches('-');
    if let Some((_, advice)) = EQUIVALENTS.iter().find(|(names, _)| names.contains(&name)) {
        return format!("{typed} is not supported; {advice}");
    }
    let known = parser.get_arguments().flat_map(super::spellings);
    let scored = known.map(|known| (strsim::jaro_winkler(name, &known), known));
    match scored.max_by(|a, b| a.0.total_cmp(&b.0)) {
        Some((score, nearest)) if score > 0.8 => {
            let dashes = if nearest.len() > 2 { "--" } else { "-" };
            format!("unknown flag {typed}; did you mean {dashes}{nearest}?")
        }
        _ => format!("unknown flag {typed}; 'mpirun --help' lists the flags"),
    }
}
