//! The QUIC transport: privacy, certificates, computing and stopped ranks, and lossy networks.

use std::net::UdpSocket;
use std::time::Duration;

use ferry_tests::{Cluster, Job, Outcome, Program, Run, TempDir, Transport, have, scratch, tool};

fn computing(seconds: u32) -> Job {
    Program::new("quic/computing.c").job(2).over(Transport::QUIC).arg(seconds.to_string())
}

fn absent(case: &str, settings: &[(&str, &str)]) -> Outcome {
    let folder = scratch();
    let job = Program::new("quic/absent.c").job(2).over(Transport::QUIC).arg(case).arg(folder.path());
    settings.iter().fold(job, |job, (name, value)| job.mca(name, value)).passes()
}

/// Two authorities, `a` and `b`, each with `NAME.ca`, and a host's `NAME.cert` and `NAME.key`.
struct Site(TempDir);

impl Site {
    fn new() -> Option<Self> {
        let folder = have("openssl", "openssl").then(scratch)?;
        let script = "for site in a b; do
            key='-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes'
            openssl req -x509 $key -subj /CN=$site -keyout $site.secret -out $site.ca
            openssl req -x509 $key -subj /CN=host -keyout $site.key -out $site.cert \
                -CA $site.ca -CAkey $site.secret -addext basicConstraints=CA:FALSE
        done";
        Run::new("sh").args(["-ec", script]).current_dir(folder.path()).passes();
        Some(Self(folder))
    }

    fn file(&self, name: &str) -> String {
        self.0.path().join(name).display().to_string()
    }

    fn job(&self, [cert, key, ca]: [&str; 3]) -> Job {
        let job = computing(0).mca("btl_quic_cert", self.file(cert));
        job.mca("btl_quic_key", self.file(key)).mca("btl_quic_ca", self.file(ca))
    }
}

#[test]
fn a_relay_sees_no_payload_and_cannot_alter_one() {
    let relay = Program::with_flags("quic/relay.c", &["-rdynamic"]);
    relay.job(2).over(Transport::QUIC).passes();
    relay.job(2).over(Transport::QUIC).mca("btl_quic_mtu", 1400).passes();
}

#[test]
fn a_computing_rank_keeps_its_connections() {
    computing(4).mca("btl_quic_idle_timeout", 3).mca("btl_quic_connect_timeout", 3).passes();
}

#[test]
fn short_and_longer_messages_wait_for_a_computing_receiver() {
    absent("mixed", &[]);
    absent("mixed", &[("btl_quic_mtu", "1400")]);
}

#[test]
fn a_computing_receiver_holds_no_more_than_its_window() {
    absent("flood", &[("btl_quic_window", "1m"), ("pml_standard_peer_credit", "128m")]);
}

#[test]
fn messages_leave_a_rank_that_only_sends() {
    absent("trickle", &[]);
}

#[test]
fn a_stopped_rank_is_waited_for() {
    absent("stopped-first", &[("btl_quic_connect_timeout", "2")]).stderr_has("still waiting for rank 1");
    absent("stopped-later", &[("btl_quic_idle_timeout", "2")]).stderr_has("still waiting for rank 1");
}

#[test]
fn a_job_that_is_suspended_goes_on() {
    assert_eq!(absent("suspended", &[("btl_quic_idle_timeout", "2")]).stderr, "");
}

#[test]
fn a_sites_certificates_are_used_and_bad_ones_named() {
    let Some(site) = Site::new() else { return };
    site.job(["a.cert", "a.key", "a.ca"]).passes();
    site.job(["a.cert", "a.key", "b.ca"])
        .fails()
        .stderr_has("a.cert cannot be used")
        .stderr_has("UnknownIssuer");
    site.job(["a.cert", "b.key", "a.ca"]).fails().stderr_has("b.key cannot be used");
    site.job(["a.key", "a.key", "a.ca"])
        .fails()
        .stderr_has("a.key cannot be used: it holds no PEM certificate");
    site.job(["a.cert", "a.key", "absent"]).fails().stderr_has("absent cannot be used");
    computing(0).mca("btl_quic_cert", site.file("a.cert")).fails().stderr_has("must be set together");
}

#[test]
fn a_peer_with_the_wrong_keys_is_refused() {
    let Some(site) = Site::new() else { return };
    let program = Program::new("quic/computing.c");
    let rank = |run: Run, name: Option<&str>| {
        let setting = |part| {
            name.map(|name| format!("FERRY_MCA_btl_quic_{part}={}", site.file(&format!("{name}.{part}"))))
        };
        run.arg("env")
            .args(["cert", "key", "ca"].into_iter().filter_map(setting))
            .arg(program.path())
            .arg("0")
    };
    for other in [Some("b"), None] {
        let run =
            tool("mpirun").args(["--mca", "btl", "quic", "--mca", "btl_quic_if_include", "lo", "-n", "1"]);
        let run = rank(rank(run, Some("a")).args([":", "-n", "1"]), other);
        run.fails().stderr_has("cannot reach rank 1").stderr_has("handshake failed");
    }
}

#[test]
fn a_full_port_range_is_named() {
    let taken = UdpSocket::bind("127.0.0.1:0").unwrap();
    let port = taken.local_addr().unwrap().port();
    let job = computing(0).mca("btl_quic_port_min", port).mca("btl_quic_port_range", 1);
    job.fails().stderr_has(&format!("ports {port} to {port} are all in use"));
}

/// Runs `commands` on three hosts, each of which drops the arriving UDP packets that `which` picks.
fn dropping(which: &str, commands: &str) -> Option<Run> {
    let cluster = Cluster::new(3).filter(|_| have("nft", "nftables"))?;
    let script = format!(
        "for host in node1 node2 node3; do
            ip netns exec $host nft 'table inet faults {{ chain input {{ type filter hook input priority 0; meta l4proto udp {which} drop; }}; }}'
        done
        run() {{ mpirun --host $HOSTS --map-by node --bind-to none --mca btl shm,quic \"$@\"; }}
        {commands}"
    );
    Some(cluster.script(&script).timeout(Duration::from_secs(240)))
}

#[test]
fn hosts_that_lose_one_packet_in_twenty() {
    let runs = [
        (2, "p2p/modes.c", ""),
        (2, "p2p/sizes.c", ""),
        (3, "p2p/matching.c", ""),
        (2, "p2p/cancel.c", ""),
        (2, "p2p/completion.c", ""),
        (2, "datatype/random.c", "100"),
        (3, "coll/every.c", "world 1 3000"),
    ];
    let command = |(ranks, source, arguments)| {
        format!("run -n {ranks} '{}' {arguments}\n", Program::new(source).path().display())
    };
    let commands: String = runs.into_iter().map(command).collect();
    dropping("numgen random mod 100 < 5", &commands).map(Run::passes);
}

#[test]
fn a_firewall_ends_the_job() {
    let program = Program::new("quic/computing.c");
    let command = format!(
        "run -n 2 --mca btl_quic_connect_timeout 2 --mca btl_quic_port_min 6000 '{}' 0",
        program.path().display()
    );
    let Some(run) = dropping("", &command) else { return };
    run.fails().stderr_has("cannot reach rank 1 on node2 (10.77.0.2:6000: no answer");
}

#[test]
fn a_firewall_raised_midway_ends_the_job() {
    // The quota lets the first 10 MB through.
    let command = format!(
        "run -n 2 --mca btl_quic_idle_timeout 2 '{}' 1000000",
        Program::new("tcp/stream.c").path().display()
    );
    let Some(run) = dropping("quota over 10 mbytes", &command) else { return };
    run.fails().stderr_has("is lost: no answer");
}
