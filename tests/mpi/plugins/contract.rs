//! `ferry-btl-check`.

use ferry_tests::{Outcome, Plugin, Transport, tool};

use super::{c_transport, c_window_transport, flawed, rust_transport};

fn check(arguments: &[&str]) -> Outcome {
    tool("ferry-btl-check").args(arguments).run()
}

#[test]
fn every_transport_keeps_the_contract() {
    check(&["self"]).exited_with(0).stdout_has("within one process").stdout_has("ok       order");
    for transport in Transport::all() {
        let outcome = transport.contract().passes().stdout_has("ok       shutdown");
        assert!(!outcome.stdout.contains("only its own"), "{outcome}");
    }
}

#[test]
fn the_examples_keep_the_contract() {
    for (plugin, name) in [(rust_transport(), "dgram"), (c_transport(), "cdgram")] {
        check(&[plugin.file()]).exited_with(0).stdout_has("13 passed, 0 failed, 8 skipped");
        let (path, max_frame) = ("mca_base_component_path", format!("btl_{name}_max_frame"));
        check(&[name, "--mca", path, plugin.folder(), "--mca", &max_frame, "256", "--only", "sizes"])
            .exited_with(0)
            .stdout_has("1 passed");
    }
    let only = "bulk,bulk-short,bulk-unfetched,bulk-wake,rdma,rdma-wake,rdma-alone";
    check(&[c_window_transport().file(), "--only", only]).exited_with(0).stdout_has("7 passed");
}

#[test]
fn the_flawed_transport_is_sound_without_its_flaws() {
    check(&[flawed("none").file()]).exited_with(0).stdout_has("17 passed, 0 failed, 4 skipped");
    check(&[flawed("has-rdma").file(), "--only", "rdma,rdma-atomics"]).exited_with(0).stdout_has("2 passed");
}

#[test]
fn names_the_rule_that_a_transport_breaks() {
    for (flaw, name, words) in [
        ("tiny-frames", "start", "max_frame is 100"),
        ("cannot-start", "start", "no cable"),
        ("loses", "order", "one was lost or overtaken"),
        ("crashes", "order", "rank 0: the process died (signal: 9"),
        ("cuts", "sizes", "has 1233 bytes, not 1234"),
        ("corrupts", "sizes", "is corrupt: byte 3000 of"),
        ("repeats", "interrupted", "frame 0 from rank 0 was delivered twice"),
        ("overruns", "bulk-short", "wrote outside its target"),
        ("underruns", "bulk", "was reported whole, but byte"),
        ("rdma-puts-less", "rdma", "in the memory after puts that were reported, byte"),
        ("rdma-gets-more", "rdma", "Get wrote outside its local memory"),
        ("rdma-declines", "rdma", "Put of 1 bytes was declined"),
        ("rdma-always-swaps", "rdma-atomics", "CompareSwap on 8 bytes found 0x5, where"),
    ] {
        let outcome = check(&[flawed(flaw).file(), "--only", name]).exited_with(1).stdout_has(words);
        outcome.stdout_has(&format!("FAILED   {name}\n         The rule: "));
    }
}

#[test]
fn says_where_a_transport_hangs() {
    let cases = [
        ("blocks", "pressure", "rank 0: send() has not returned"),
        ("drops-when-full", "pressure", "rank 1: "),
        ("anonymous", "peers", " from rank "),
        ("lingers", "done", "rank 1: it still awaits frame 0 from rank 0"),
        ("restless", "rest", "awaits progress() to be false and arm() to be true"),
        ("deaf", "wake-frame", "rank 1: the sleep that arm() prepared has not ended; it awaits frame"),
        ("forgets-room", "wake-room", "rank 0: the sleep that arm() prepared has not ended; it awaits room"),
        ("never-reports", "bulk", "rank 1: it still awaits fetched()"),
        ("quits-early", "shutdown", "rank 1: "),
    ];
    let plugins = cases.map(|(flaw, ..)| flawed(flaw));
    let start = |(plugin, (_, name, _)): (&Plugin, (_, &str, _))| {
        tool("ferry-btl-check").args([plugin.file(), "--timeout", "3", "--only", name]).spawn()
    };
    let runs: Vec<_> = plugins.iter().zip(cases).map(start).collect();
    for (run, (_, name, words)) in runs.into_iter().zip(cases) {
        run.wait().exited_with(1).stdout_has(&format!("FAILED   {name}")).stdout_has(words);
    }
}

#[test]
fn says_why_there_is_nothing_to_check() {
    check(&["pigeon"]).exited_with(2).stderr_has("no btl component named pigeon; the known ones are");
    check(&["./missing.so"]).exited_with(2).stderr_has("missing.so: it cannot be read");
    check(&["self", "--only", "speed"]).exited_with(2).stderr_has("wake-frame");
    check(&["self", "--mca", "btl_self_eager_limit", "x"]).exited_with(2).stderr_has("expected a size");
    check(&["self", "--launch", "no-such-launcher"]).exited_with(2).stderr_has("cannot run no-such-launcher");
    for (flaw, words) in [("one-sided", "both sides must agree"), ("reaches-nobody", "false for every peer")]
    {
        check(&[flawed(flaw).file()]).exited_with(2).stderr_has(words);
    }
}

#[test]
fn takes_a_file_of_any_name_and_a_launcher() {
    let plugin = c_transport();
    std::fs::rename(plugin.file(), format!("{}/draft.so", plugin.folder())).unwrap();
    let run = tool("ferry-btl-check").current_dir(plugin.folder());
    let run = run.args([
        "draft.so",
        "--only",
        "order",
        "--launch",
        "env 'A=b c'",
        "--mca",
        "btl_cdgram_max_fame",
        "1k",
    ]);
    run.passes().stdout_has("1 passed").stderr_has("the nearest is btl_cdgram_max_frame");
    check(&["--list"]).exited_with(0).stdout_has("bulk-unfetched  an offer may be released");
}
