//! The `verbs` provider, on the emulated guest's adapter. A boot takes seconds, so each serves several jobs.

use ferry_tests::{Guest, Outcome, Program, Transport};

use super::faults;

/// Runs some commands, and gives the output of each with its status last.
/// `$JOB` starts a job that has to choose between the adapter and TCP.
pub fn in_guest<const N: usize>(steps: [&str; N]) -> Option<[String; N]> {
    let (guest, libfabric_2) =
        (Guest::new().filter(|_| Transport::have_libfabric())?, Transport::libfabric_2()?);
    let mut script = format!(
        r#"JOB="timeout 200 mpirun --oversubscribe --mca btl ^shm --mca btl_tcp_if_include lo"
        LIBFABRIC_2="--mca btl_ofi_library {libfabric_2}" VERBOSE="--mca btl_base_verbose 1"
        RING={ring:?} SIGNALS={signals:?} FAULTS={faults:?}
        locking() {{ prlimit --memlock="$1" setpriv --bounding-set -ipc_lock "${{@:2}}"; }}
        "#,
        ring = Program::new("plugins/ring.c").path(),
        signals = Program::new("startup/signals.c").path(),
        faults = faults::program().path(),
    );
    for step in steps {
        script += &format!("echo '==>'; status=0; {step} 2>&1 || status=$?; echo status $status\n");
    }
    let Outcome { stdout, .. } = guest.script(&script).passes();
    Some(stdout.split("==>").skip(1).map(String::from).collect::<Vec<_>>().try_into().unwrap())
}

#[track_caller]
pub fn has(output: &str, status: i32, texts: &[&str]) {
    assert!(output.contains(&format!("\nstatus {status}\n")), "{output}");
    texts.iter().for_each(|text| assert!(output.contains(text), "no {text:?} in {output}"));
}

#[test]
fn the_adapter_is_used_with_no_settings() {
    let Some([ring, spawned, forked, send, receive]) = in_guest([
        "$JOB $VERBOSE $LIBFABRIC_2 -n 3 $RING",
        "$JOB $VERBOSE -n 1 $SIGNALS",
        "$JOB $VERBOSE -n 2 $FAULTS forked",
        "$JOB -n 2 $FAULTS unmapped_send",
        "$JOB -n 2 $FAULTS unmapped_receive",
    ]) else {
        return;
    };
    for output in [ring, spawned, forked] {
        has(&output, 0, &["using the provider verbs;ofi_rxm on rxe0", "btl ofi: chosen"]);
        assert!(!output.contains("btl ofi: cannot") && !output.contains("warning"), "{output}");
    }
    has(&send, 1, &["the send buffer of 5242880 bytes at 0x", "is not readable"]);
    has(&receive, 1, &["the receive buffer of 5242880 bytes at 0x", "is not writable"]);
}

#[test]
fn a_host_that_cannot_use_its_adapter_says_why() {
    let Some([missing, tiny, usual, asked, soft]) = in_guest([
        "$JOB --mca btl_ofi_library /no/libfabric.so -n 3 $RING",
        "locking 65536 $JOB -n 2 $RING",
        "locking $((8 << 20)) $JOB $LIBFABRIC_2 -n 2 $RING",
        // This is enough to start, but not to connect.
        "locking $((20 << 20)) mpirun --mca btl ofi -n 2 $RING",
        "locking 65536:$((64 << 20)) $JOB $VERBOSE -n 2 $RING",
    ]) else {
        return;
    };
    for (output, cause) in [
        (missing, "cannot open /no/libfabric.so"),
        (tiny, "locked memory is limited to 64 KiB"),
        (usual, "locked memory is limited to 8192 KiB"),
    ] {
        has(&output, 0, &["the ring is whole", cause]);
        assert_eq!(output.matches("localhost has the adapter rxe0, but falls back").count(), 1, "{output}");
    }
    has(&asked, 1, &["locked memory is limited to 20480 KiB, so try raising `ulimit -l`"]);
    has(&soft, 0, &["using the provider verbs;ofi_rxm on rxe0", "btl ofi: chosen"]);
}
