use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use ferry_tests::{scratch, tool};

use super::{bash, fate, mpirun, one_message, sh, sorted_lines, write_script};

#[test]
fn the_count_has_every_usual_spelling() {
    for flags in ["-n 3", "-np 3", "--np 3", "--np=3", "-n3", "-c 3", "--n 3", "-N 3", "-ppn 3", "-n 1 -n 3"]
    {
        assert_eq!(sh(flags, "echo $OMPI_COMM_WORLD_SIZE").passes().stdout, "3\n3\n3\n", "{flags}");
    }
    tool("mpiexec").args(["--allow-run-as-root", "--oversubscribe", "-n", "1", "--", "true"]).passes();
    mpirun("-n 1 true").env("OMPI_MCA_plm", "isolated").passes();
    mpirun("--version").passes().stdout_has("Ferry");
    mpirun("-help").passes().stdout_has("--map-by");
}

#[test]
fn several_programs_share_the_ranks_and_keep_their_own_settings() {
    let show = "echo $OMPI_COMM_WORLD_RANK $OMPI_COMM_WORLD_LOCAL_SIZE $A$B$C$D $PWD";
    let outcome = sh("-n 1 -x A=a -x B=b -env C c -wdir /usr", show)
        .args([":", "-n", "2", "-x", "B=2", "-genv", "D=d", "sh", "-c", show])
        .current_dir("/")
        .passes();
    assert_eq!(sorted_lines(&outcome), ["0 3 abcd /usr", "1 3 a2d /", "2 3 a2d /"]);

    let fate = fate();
    mpirun("-n 1")
        .arg(fate.path())
        .args([":", "-n", "2"])
        .arg(fate.path())
        .passes()
        .stdout_has("rank 2 of 3");
}

#[test]
fn arguments_and_variables_arrive_exactly() {
    let awkward = OsStr::from_bytes(b"a 'b' \"c\" $d\n\\ \xff;*=");
    let mut assignment = OsStr::new("V=").to_owned();
    assignment.push(awkward);
    let script = r#"printf '%s|' "$@" "$V" "$W" | od -An -tx1 -v | tr -d ' \n'"#;
    let hex: String = awkward.as_bytes().iter().map(|byte| format!("{byte:02x}")).collect();
    for hosts in ["-n 1", "--launcher local --host elsewhere"] {
        let job = mpirun(hosts).arg("-x").arg(&assignment).env("W", awkward);
        let outcome = job.args(["sh", "-c", script, "sh", "", "-n"]).arg(awkward).passes();
        assert_eq!(outcome.stdout, format!("7c2d6e7c{hex}7c{hex}7c{hex}7c"));
    }
}

#[test]
fn a_program_is_found_beside_mpirun_or_in_its_own_directory() {
    let folder = scratch();
    write_script(&folder.path().join("mine"), "echo found");
    for arguments in ["mine", "./mine", "--wdir / ./mine"] {
        mpirun("-n 1").args(arguments.split(' ')).current_dir(&folder).passes().stdout_has("found");
    }
    for flag in ["--wdir", "--path"] {
        mpirun("-n 1").arg(flag).arg(folder.path()).arg("mine").passes().stdout_has("found");
    }
}

#[test]
fn mistakes_are_named_in_one_line() {
    for (arguments, status, expected) in [
        ("", 1, "no program to run"),
        ("-n 1 true :", 1, "no program after ':'"),
        ("-n 1 true : true", 1, "each needs its own -n"),
        ("-n", 1, "-n must be followed by N"),
        ("-n 0 true", 1, "invalid value '0'"),
        ("-n -2 true", 1, "invalid value '-2'"),
        ("-n 99999999999 true", 1, "99999999999"),
        ("-n 400000 true", 1, "open files"),
        ("--tag-ouput true", 1, "did you mean --tag-output?"),
        ("--xml true", 1, "--xml is not supported; --tag-output"),
        ("--rtos recoverable true", 1, "is not supported; a job always ends"),
        ("--bind-to gpu1 true", 1, "placing ranks by a device"),
        ("--npersocket", 1, "--npersocket must be followed by a value"),
        ("--cpu-set 9999 true", 1, "--cpu-set: there is no core 9999"),
        ("--map-by core:n true", 1, "'n' is not one of PE"),
        ("-prepend-pattern %q true", 1, "only r, g, p, h, t or % may follow %"),
        ("-rankmap 3 true", 1, "there is no host number 3"),
        ("--nolocal true", 1, "no host has a slot but mpirun's own"),
        ("--zzz true", 1, "unknown flag --zzz; 'mpirun --help'"),
        ("--map-by moon true", 1, "'moon'"),
        ("--bind-to moon true", 1, "'moon'"),
        ("--mca btl", 1, "--mca must be followed by NAME VALUE"),
        ("--mca plm pigeon true", 1, "the known ones are slurm, pbs, lsf, sge, ssh, local"),
        ("--mca plm ^ssh --host elsewhere true", 1, "host elsewhere: the plm parameter leaves no"),
        ("--mca plm_base_fanout 0 true", 1, "plm_base_fanout"),
        ("--tune /no/such true", 1, "/no/such"),
        ("--hostfile /no/such true", 1, "/no/such"),
        ("--host -oProxyCommand=x true", 1, "is not a host name"),
        ("--host a:-1 true", 1, "'-1' is not a number of slots"),
        ("-n 2 --stdin 2 true", 1, "--stdin names rank 2"),
        ("-n 4 --wdir /no/such true", 1, "the working directory /no/such does not exist"),
        ("-n 4 no-such-program", 127, "cannot find the program no-such-program"),
        ("-n 4 /etc/passwd", 126, "cannot run /etc/passwd: Permission denied"),
    ] {
        one_message(mpirun(arguments).run(), status, &[expected]);
    }
}

#[test]
fn the_ranks_complaints_about_parameters_are_shown_once() {
    let fate = fate();
    one_message(fate.job(4).mca("btl_base_verbos", 1).run(), 0, &["warning", "btl_base_verbose"]);
    one_message(fate.job(4).mca("boot", "pigeon").run(), 1, &["pmi1, pmix, mpirun, singleton"]);
    assert_eq!(fate.job(4).mca("btl", "pigeon").fails().stderr.lines().count(), 1);
    assert_eq!(fate.job(2).mca("plm_base_fanout", 4).mca("boot", "mpirun").passes().stderr, "");
}

#[test]
fn a_relative_tune_file_is_found_from_another_directory() {
    let folder = scratch();
    std::fs::write(folder.path().join("mine.conf"), "no_such_name = 1\n").unwrap();
    let job = bash("mpirun -n 2 --tune mine.conf --wdir / $FATE").current_dir(&folder);
    job.passes().stderr_has("mine.conf:1");
}

#[test]
fn many_ranks_start_under_a_low_soft_limit_on_files() {
    let outcome =
        bash("ulimit -Sn 256; mpirun -n 256 $FATE | wc -l; mpirun -n 1 sh -c 'ulimit -Sn'").passes();
    assert_eq!(outcome.stdout, "256\n256\n", "{outcome}");
}

#[test]
fn a_container_needs_no_flags() {
    let Some(cluster) = ferry_tests::Cluster::new(1) else { return };
    let script = "hostname does-not-resolve; taskset -c 0,1 mpirun -n 16 $FATE";
    let outcome = cluster.script(script).env("FATE", fate().path()).passes();
    assert_eq!(outcome.stdout_has("rank 15 of 16 on does-not-resolve").stderr, "");
}
