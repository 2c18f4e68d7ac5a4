//! Plugins that cannot be used.

use std::fs;

use ferry_tests::{Plugin, Run, tool};

use super::{flawed, ring, ring_with};

/// The plugin `flawed` is skipped with `reason`, or is an error if it is asked for, and `ferry-info` says why.
#[track_caller]
fn assert_rejected(plugin: &Plugin, reason: &str) {
    let why = format!("{}: {reason}", plugin.file());
    let skipped = ring_with(plugin).passes().stderr_has(&format!("skipping the plugin {why}"));
    assert_eq!(skipped.stderr.lines().count(), 1, "{skipped}");
    ring_with(plugin).mca("btl", "flawed,shm").fails().stderr_has(&format!("cannot use the plugin {why}"));
    assert_eq!(ring_with(plugin).mca("btl", "^flawed").passes().stderr, "");
    tool("ferry-info").env("FERRY_MCA_mca_base_component_path", plugin.folder()).passes().stdout_has(&why);
}

fn file(content: &[u8]) -> Plugin {
    Plugin::from_bytes("btl_flawed", content)
}

#[test]
fn files_that_are_not_libraries() {
    assert_rejected(&file(b""), "it is empty");
    assert_rejected(&file(b"oops\n"), "it is not a shared library");
    assert_rejected(&file("<html>Not Found</html>\n".repeat(9).as_bytes()), "it is not a shared library");
    let odd = file(b"");
    fs::remove_file(odd.file()).unwrap();
    std::os::unix::fs::symlink("nowhere", odd.file()).unwrap();
    assert_rejected(&odd, "it cannot be read");
    fs::remove_file(odd.file()).unwrap();
    Run::new("mkfifo").arg(odd.file()).passes();
    assert_rejected(&odd, "it is not a regular file");
}

#[test]
fn damaged_libraries() {
    let whole = fs::read(flawed("none").file()).unwrap();
    for len in [40, 200, 5000, whole.len() - 1] {
        assert_rejected(&file(&whole[..len]), &format!("it is truncated: it has {len} bytes"));
    }
    // With no section headers, only the segments show what is missing.
    let mut stripped = whole.clone();
    stripped[40..48].fill(0);
    stripped[60..64].fill(0);
    ring_with(&file(&stripped)).mca("btl", "flawed").passes();
    assert_rejected(&file(&stripped[..5000]), "it is truncated");

    let mut sparc = whole;
    sparc[18..20].copy_from_slice(&43u16.to_ne_bytes());
    assert_rejected(&file(&sparc), "it was built for another processor (SPARC");
}

#[test]
fn foreign_libraries_are_not_even_opened() {
    for (symbol, reason) in
        [("mca_btl_flawed_component", "it is a plugin for Open MPI"), ("deflate", "it is not a Ferry plugin")]
    {
        let flag = format!("-DSYMBOL={symbol}");
        assert_rejected(&Plugin::from_c("tests/programs/plugins/foreign.c", "btl_flawed", &[&flag]), reason);
    }
}

#[test]
fn bad_descriptors() {
    for (flaw, reason) in [
        ("magic", "it is not a Ferry plugin: its descriptor has the wrong magic number"),
        ("version", "it was built for plugin ABI version 99, and this is 1"),
        ("short-descriptor", "its descriptor is too short"),
        ("no-open", "its descriptor lacks open"),
        ("short-table", "its table is too short: it has 10 slots, and needs 13"),
        ("null-slot", "slot 9 of the 13 in its table is null"),
        ("misnamed", "its name promises btl_flawed, but it holds btl_other"),
        ("endless", "ferry_plugin_component does not return null"),
        ("bad-default", "it declares a bad default: btl_flawed_size = \"plenty\""),
        ("bad-parameter", "its parameter \"\" is not named"),
    ] {
        assert_rejected(&flawed(flaw), reason);
    }
    let flags = ["-DFLAW=\"none\"", "-DUNRESOLVED"];
    assert_rejected(
        &Plugin::from_c("tests/programs/plugins/flawed.c", "btl_flawed", &flags),
        "it cannot be opened",
    );
}

#[test]
fn a_bad_file_does_not_displace_the_component_of_its_name() {
    ring_with(&Plugin::from_bytes("btl_shm", b"")).mca("btl", "shm").passes().stderr_has("it is empty");
}

#[test]
fn a_missing_folder_is_named() {
    let job = || ring(2).mca("mca_base_component_path", "/no/such/folder");
    let words = "cannot list the folder /no/such/folder, named in mca_base_component_path (--mca)";
    job().passes().stderr_has(words);
    job().mca("btl", "mine").fails().stderr_has(words);
}

#[test]
fn a_fault_in_a_slot_ends_the_job_in_the_components_name() {
    let plugin = Plugin::from_rust("tests/programs/plugins/panicky", "btl_panicky");
    for slot in ["open", "start", "reserve"] {
        let job = ring_with(&plugin).mca("btl", "panicky").mca("btl_panicky_slot", slot);
        job.run().exited_with(1).stderr_has(&format!("btl panicky: panicked: a bug in {slot}"));
    }
    ring_with(&flawed("undeclared"))
        .fails()
        .stderr_has("btl flawed: it reads the parameter btl_flawed_secret");
    ring_with(&flawed("tiny-frames")).fails().stderr_has("btl flawed does not carry frames of 256 bytes");
}
