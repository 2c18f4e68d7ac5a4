//! Parallel I/O.

use ferry_tests::{Cluster, Guest, Job, Plugin, Program, Run, Transport, have, prefix, scratch, skip, tool};

/// Runs a job in a folder of its own, in which it must leave nothing.
#[track_caller]
fn passes(job: Job, arguments: &[&str]) {
    let folder = scratch();
    job.arg(folder.path()).args(arguments).passes();
    assert_eq!(folder.path().read_dir().unwrap().count(), 0, "a file was left behind");
}

#[test]
fn every_call_that_reads_or_writes() {
    let program = Program::new("io/calls.c");
    passes(program.job(1), &[]);
    for transport in Transport::all() {
        passes(program.job(3).over(transport), &[]);
    }
}

#[test]
fn random_views_agree_with_a_model() {
    let program = Program::new("io/random.c");
    for ranks in [1, 2, 5] {
        passes(program.job(ranks), &["100"]);
    }
    passes(program.job(3).over(Transport::TCP), &["40"]);
    passes(program.job(3).mca("io_sieve_writes", true), &["100"]);
}

#[test]
fn rules_and_bad_input() {
    let program = Program::new("io/rules.c");
    passes(program.job(3), &[]);
    passes(program.job(2).over(Transport::TCP), &[]);
}

#[test]
fn the_shared_pointer_and_atomic_mode_hold_in_a_race() {
    let program = Program::new("io/racing.c");
    passes(program.job(3), &[]);
    passes(program.job(3).over(Transport::TCP), &[]);
}

#[test]
fn across_hosts() {
    let Some(cluster) = Cluster::new(2) else { return };
    passes(Program::new("io/racing.c").job(3).across(&cluster), &[]);
    passes(Program::new("io/calls.c").job(4).across(&cluster), &[]);
}

#[test]
fn data_representations() {
    passes(Program::new("io/datarep.c").job(3), &[]);
}

#[test]
fn large_offsets_and_counts() {
    passes(Program::new("io/large.c").job(2), &[]);
}

#[test]
fn an_aggregators_failure_is_everyones() {
    let program = Program::new("io/full.c");
    passes(program.job(3), &["limit"]);
    program.job(2).args([".", "fatal"]).fails().stderr_has("cannot write to \"/dev/full\": No space left");
}

/// Runs `script` with a small file system, which `mount` puts at `$1`. `$2` is `mpirun`, and `$3` the program.
fn on_own_file_system(mount: &str, source: &str, script: &str) {
    if !Run::new("unshare").args(["--mount", "true"]).run().status.success() {
        return skip("a small file system needs root, with the right to make namespaces");
    }
    let (folder, program, script) = (scratch(), Program::new(source), format!("{mount}; {script}"));
    let shell = Run::new("unshare").args(["--mount", "sh", "-ec", &script, "sh"]);
    shell.args([folder.path(), &prefix().join("bin/mpirun"), program.path()]).passes();
}

#[test]
fn a_full_disk() {
    on_own_file_system(r#"mount -t tmpfs -o size=1m none "$1""#, "io/full.c", r#""$2" -n 3 "$3" "$1" small"#);
}

/// Mounts a new file system at `$1`, in a sparse file that it then hides.
fn mount_image(maker: &str, options: &str) -> String {
    format!(r#"truncate -s 300M "$1/image"; {maker} -q "$1/image"; mount -o loop,{options} "$1/image" "$1""#)
}

/// These are the file systems on which such writes go through a mapping.
#[test]
fn writes_with_gaps_change_no_other_byte_and_raise_no_signal() {
    let mut mounts = vec![r#"mount -t tmpfs -o size=16m none "$1""#.to_owned()];
    if have("mkfs.ext4", "e2fsprogs") && have("mkfs.xfs", "xfsprogs") && have("mkfs.btrfs", "btrfs-progs") {
        mounts.push(mount_image("mkfs.ext4 -b 1024", "nodelalloc"));
        mounts.extend(
            ["mkfs.ext4 -b 4096", "mkfs.xfs", "mkfs.btrfs"].map(|maker| mount_image(maker, "defaults")),
        );
    }
    for mount in mounts {
        on_own_file_system(
            &mount,
            "io/gaps.c",
            r#"for case in shared cut full; do "$2" -n 2 "$3" "$1" $case; done"#,
        );
    }
}

#[test]
fn writes_with_gaps_stop_at_a_quota() {
    let Some(guest) = Guest::new().filter(|_| have("mkfs.ext4", "e2fsprogs")) else { return };
    let (mount, program) = (mount_image("mkfs.ext4 -O quota", "usrquota"), Program::new("io/gaps.c"));
    let script = format!(
        r#"load_module loop crc16 crc32c_generic mbcache jbd2 ext4 quota_tree quota_v2
        set -- /dev/shm/disk; mkdir "$1"; {mount}
        mpirun -n 2 {:?} "$1" quota"#,
        program.path()
    );
    guest.script(&script).passes();
}

#[test]
fn a_plugin_serves_its_own_names_by_priority() {
    let plugin = Plugin::from_c("tests/programs/io/plugin.c", "io_lossy", &[]);
    let job = || Program::new("io/lossy.c").job(2).mca("mca_base_component_path", plugin.folder());
    passes(job(), &[]);
    let outranked = job().mca("io_lossy_priority", 1).mca("io_base_verbose", 1);
    outranked.arg(scratch().path()).fails().stderr_has("posix: serves \"lossy:a\"");
    tool("ferry-info").args(["--param", "io", "all"]).passes().stdout_has("io_posix_priority");
}

/// Each rank has a mount of its own, with its own cache and locks, as it would on a host of its own.
#[test]
fn on_network_file_systems() {
    let Some(guest) = Guest::new().filter(|_| have("bindfs", "bindfs")) else { return };
    let [mounts, calls] = ["io/mounts.c", "io/calls.c"].map(|source| Program::new(source).path().to_owned());
    let script = format!(
        r#"export STORED=/nfs/export
        pair() {{ echo "on $*"; mpirun ${{flags-}} -n 1 "$2" $1/a ${{3-}} : -n 1 "$2" $1/b ${{3-}}; }}
        pair /nfs {mounts:?} atomic
        pair /nfs {calls:?}
        mount_twice /noac vers=4.1,noac
        pair /noac {mounts:?} atomic
        mount_twice /nolock vers=3,nolock
        pair /nolock {mounts:?} refused
        load_module fuse
        for side in a b; do mkdir -p /fuse/$side; bindfs $STORED /fuse/$side; done
        pair /fuse {mounts:?} refused
        flags="--mca io_posix_cache unknown"
        pair /nfs {mounts:?} atomic
        test -z "$(ls -A $STORED)"
        pair /nolock {mounts:?} atomic || echo "it was refused""#
    );
    let outcome = guest.script(&script).passes().stdout_has("it was refused");
    outcome.stdout_has("io_posix_cache) needs locks, and those on \"neighbours\" do not hold between hosts");
}

#[test]
fn locks_that_are_in_doubt_serve_one_host() {
    // Every write waits for the storage device, so a disk would be slow.
    let folder = tempfile::tempdir_in("/dev/shm").unwrap();
    let job =
        |source, ranks| Program::new(source).job(ranks).mca("io_posix_cache", "unknown").arg(folder.path());
    job("io/mounts.c", 2).arg("atomic").passes();
    job("io/racing.c", 3).passes();
}
