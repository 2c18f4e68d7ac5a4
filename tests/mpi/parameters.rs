//! Parameters, the lists that select components, and `ferry-info`.

use std::fs;
use std::path::PathBuf;

use ferry_tests::{Outcome, Program, Run, TempDir, prefix, scratch, tool};

use crate::plugins::ring;

fn info(arguments: &[&str]) -> Outcome {
    tool("ferry-info").args(arguments).run()
}

fn file_in(folder: &TempDir, name: &str, text: &str) -> PathBuf {
    let path = folder.path().join(name);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(&path, text).unwrap();
    path
}

#[test]
fn each_source_overrides_those_below_it() {
    // A copy of the installation, since one of the sources is a file of its own.
    let folder = scratch();
    let copy = folder.path().join("ferry");
    fs::create_dir(&copy).unwrap();
    Run::new("cp").arg("-a").args(["bin", "lib"].map(|part| prefix().join(part))).arg(&copy).passes();
    let (name, program) = ("btl_shm_priority", Program::new("plugins/ring.c"));
    let site = file_in(&folder, "ferry/etc/mca-params.conf", &format!("{name} = 101\n"));
    let user = file_in(&folder, "home/.ferry/mca-params.conf", &format!("# Mine\n{name} = 102\n"));
    let tune = file_in(&folder, "tune.conf", &format!("{name} = 0\n\n{name} = 103\n"));
    let sources = [
        format!("{}:1", site.display()),
        format!("{}:2", user.display()),
        format!("{}:3", tune.display()),
        format!("environment variable OMPI_MCA_{name}"),
        format!("environment variable FERRY_MCA_{name}"),
        "--mca".into(),
    ];
    for (level, source) in (101..).zip(sources) {
        let run = |tool: &str| {
            let mut run = Run::new(copy.join("bin").join(tool)).env("LD_LIBRARY_PATH", copy.join("lib"));
            run = run.env("HOME", folder.path().join(if level >= 102 { "home" } else { "nobody" }));
            run = if level >= 103 { run.arg("--tune").arg(&tune) } else { run };
            run = if level >= 104 { run.env(&format!("OMPI_MCA_{name}"), "104") } else { run };
            run = if level >= 105 { run.env(&format!("FERRY_MCA_{name}"), "105") } else { run };
            if level >= 106 { run.args(["--mca", name, "106"]) } else { run }
        };
        let job = run("mpirun").args(["-n", "2", "--mca", "btl_base_verbose", "1"]).arg(program.path());
        job.passes().stderr_has(&format!("priority {level} is the highest"));
        let shown = format!("{name} = \"{level}\" ({source}; the default is ");
        run("ferry-info").args(["--param", "btl", "shm"]).passes().stdout_has(&shown);
    }
}

#[test]
fn open_mpis_names_work() {
    for name in ["sm", "vader", "SHM"] {
        let job = ring(2).mca("pml", "ob1").mca("btl", format!("self,{name}")).mca("btl_base_verbose", 1);
        let outcome = job.mca(&format!("btl_{name}_priority"), 77).passes().stderr_has("btl shm: chosen");
        assert!(outcome.stderr.contains("priority 77") && !outcome.stderr.contains("unknown"), "{outcome}");
    }
    let job = ring(2).mca("btl", "^vader,openib").mca("btl_tcp_if_include", "lo").mca("btl_base_verbose", 1);
    job.passes().stderr_has("btl tcp: chosen for rank 1").stderr_has("self does not reach it");
}

#[test]
fn the_order_of_a_list_means_nothing_and_self_is_always_there() {
    for list in ["tcp,shm", " shm , tcp ", "^self", ""] {
        ring(2).mca("btl", list).mca("btl_base_verbose", 1).passes().stderr_has("btl shm: chosen for rank 1");
    }
    ring(1).mca("btl", "tcp").mca("btl_base_verbose", 1).passes().stderr_has("btl self: chosen for rank 0");
}

#[test]
fn a_bad_list_is_an_error() {
    let outcome = ring(2).env("OMPI_MCA_btl", "self,tpc").fails();
    let outcome = outcome.stderr_has("btl = \"self,tpc\" (environment variable OMPI_MCA_btl)");
    outcome.stderr_has("no btl component named tpc; the known ones are").stderr_has("self, shm, tcp");
    ring(2).mca("btl", "shm,^tcp").fails().stderr_has("^ may only come first");
    ring(2).mca("pml", "^ob1").fails().stderr_has("no pml component is selected");
}

/// A job that uses a collective, a window and a file, with settings such as `OMPI_MCA_a=1 b=2`.
fn with_settings(settings: &str) -> ferry_tests::Outcome {
    let folder = scratch();
    let job = Program::new("startup/late_frameworks.c").job(2).arg(folder.path().join("file"));
    let pairs = settings.split(' ').map(|setting| setting.split_once('=').unwrap());
    pairs
        .fold(
            job,
            |job, (name, value)| {
                if name.contains("_MCA_") { job.env(name, value) } else { job.mca(name, value) }
            },
        )
        .run()
}

#[test]
fn settings_for_open_mpis_own_components_end_no_job() {
    for settings in [
        "OMPI_MCA_osc=ucx",
        "OMPI_MCA_osc=^pt2pt OMPI_MCA_io=^ompio OMPI_MCA_coll=^hcoll",
        "OMPI_MCA_osc=sm OMPI_MCA_coll=han,sm OMPI_MCA_io=romio314",
        "OMPI_MCA_coll=basic,tuned,libnbc,vendors_own",
        "OMPI_MCA_btl=self,openib PRTE_MCA_plm=pals OMPI_MCA_ras=^lsf,alps",
        "OMPI_MCA_pml=ucx OMPI_MCA_btl=self",
    ] {
        assert_eq!(with_settings(settings).exited_with(0).stderr, "", "{settings}");
    }
    let bypassed = with_settings("pml=cm btl=^vader,tcp,openib btl_base_verbose=1").exited_with(0);
    bypassed.stderr_has("ignoring pml = \"cm\" (--mca)").stderr_has("btl shm: chosen");
    with_settings("OMPI_MCA_btl_base_verbose=debug")
        .exited_with(0)
        .stderr_has("warning: ignoring btl_base_verbose");
    with_settings("OMPI_MCA_rmaps_base_mapping_policy=dist:span")
        .exited_with(0)
        .stderr_has("warning: ignoring");
    // Ignoring this one would send in clear.
    with_settings("OMPI_MCA_btl=quic,openib").failed().stderr_has("no btl component named openib");
}

#[test]
fn a_setting_that_is_wrong_for_ferry_fails_in_mpi_init() {
    for (settings, problem) in [
        ("osc=pigeon", "no osc component named pigeon"),
        ("FERRY_MCA_coll=p2p,tuned", "no coll component named tuned"),
        ("io=^posix", "it leaves no io component"),
        ("osc_p2p_priority=high", "expected a whole number"),
    ] {
        assert_eq!(with_settings(settings).failed().stderr_has(problem).stdout, "", "{settings}");
    }
}

#[test]
fn a_peer_that_nothing_reaches_is_an_error() {
    ring(2).mca("btl", "self").fails().stderr_has("no selected transport reaches rank");
}

#[test]
fn a_bad_value_is_named_with_its_source() {
    let (name, folder) = ("btl_self_eager_limit", scratch());
    let tune = file_in(&folder, "tune.conf", &format!("\n{name} = 4 q\n"));
    let variable = format!("FERRY_MCA_{name}");
    for (job, source) in [
        (ring(2).mca(name, "4 q"), "--mca".into()),
        (ring(2).env(&variable, "4 q"), format!("environment variable {variable}")),
        (ring(2).flags(["--tune", tune.to_str().unwrap()]), format!("{}:2", tune.display())),
    ] {
        job.fails().stderr_has(&format!("{name} = \"4 q\" ({source}): expected a size"));
    }
    ring(2).mca("btl_base_verbose", "loud").fails().stderr_has("btl_base_verbose = \"loud\" (--mca)");
    info(&["--mca", name, "-1"]).exited_with(1).stderr_has("btl_self_eager_limit = \"-1\" (--mca)");
    assert_eq!(ring(2).mca(name, "16K").passes().stderr, "");
}

#[test]
fn a_bad_file_is_named() {
    let folder = scratch();
    let tune = file_in(&folder, "tune.conf", "btl = shm\nbtl_base_verbose: 1\n");
    ring(2)
        .flags(["--tune", tune.to_str().unwrap()])
        .fails()
        .stderr_has("tune.conf:2: expected `name = value`");
    ring(2).flags(["--tune", "missing.conf"]).fails().stderr_has("missing.conf");
    info(&["--tune", "/dev/zero"]).exited_with(1).stderr_has("larger than 1 MiB");
}

#[test]
fn an_unknown_name_is_one_warning_unless_it_was_meant_for_open_mpi() {
    let outcome = ring(4).mca("btl_base_verbos", 1).passes();
    let outcome =
        outcome.stderr_has("unknown parameter btl_base_verbos (--mca); the nearest is btl_base_verbose");
    assert_eq!(outcome.stderr.lines().count(), 1, "{outcome}");
    ring(2).mca("mpi_warn_on_fork", 0).passes().stderr_has("unknown parameter mpi_warn_on_fork (--mca)\n");
    assert_eq!(ring(2).env("OMPI_MCA_opal_warn_on_missing_libcuda", "0").passes().stderr, "");
}

#[test]
fn every_listed_parameter_is_known_to_ranks_and_takes_its_default() {
    let listing = info(&["--all", "--parsable"]).exited_with(0).stdout;
    let mut job = ring(2);
    for line in listing.lines() {
        match line.splitn(7, ':').collect::<Vec<_>>()[..] {
            [_, _, _, "param", name, "default", text] => job = job.mca(name, text),
            [_, _, _, "param", name, "help", text] => assert!(text.len() > 10, "{name} needs help"),
            _ => {}
        }
    }
    assert_eq!(job.passes().stderr, "");
    for name in ["plm_ssh_agent", "mca_base_component_path", "btl_tcp_if_include", "pml_base_verbose"] {
        assert!(listing.contains(&format!(":param:{name}:value:")), "{name} is not listed");
    }
}

#[test]
fn ferry_info_shows_what_was_asked_for() {
    let summary = info(&["--mca", "btl", "^tcp"]).exited_with(0).stdout_has("  btl shm  ");
    let summary = summary.stdout_has("(left out by the btl parameter)").stdout_has("(also called ob1)");
    assert!(!summary.stdout.contains("Parameters"), "{summary}");

    let tcp =
        info(&["--param", "btl", "tcp"]).exited_with(0).stdout_has("btl_tcp_if_include = \"\" (default)");
    assert!(!tcp.stdout.contains("shm") && !tcp.stdout.contains("pml"), "{tcp}");
    let all = info(&["--param", "btl", "all"]).exited_with(0).stdout_has("btl_base_verbose = \"0\"");
    assert!(all.stdout.contains("btl_shm_priority") && !all.stdout.contains("pml_"), "{all}");
    info(&["--param", "btl", "vader", "--level", "9"]).exited_with(0).stdout_has("Parameters of btl shm");
    info(&["--param", "plm", "all"]).exited_with(0).stdout_has("plm_ssh_agent");
    info(&["--parsable"]).exited_with(0).stdout_has("\nmca:btl:tcp:selected:true\n");

    info(&["--param", "btl", "pigeon"]).exited_with(1).stderr_has("the known ones are");
    info(&["--param", "ptl", "all"]).exited_with(1).stderr_has("no framework named ptl");
}
