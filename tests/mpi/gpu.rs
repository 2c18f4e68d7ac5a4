//! Buffers in device memory, on a made-up GPU. `cargo xtask conformance gpu` runs more, and on a real one.

use std::sync::LazyLock;
use std::time::Duration;

use ferry_tests::{Job, Plugin, Program, Run, Transport, prefix, root, scratch, target};

/// The folder of the stand-in driver, the test component and the shim.
static KIT: LazyLock<String> = LazyLock::new(|| {
    let folder = target().join("test-gpu");
    Run::new(root().join("tests/gpu/build")).args([prefix(), &folder]).passes();
    folder.to_str().unwrap().into()
});

fn on_stand_in(source: &str, ranks: usize) -> Job {
    Program::with_flags(source, &["-ldl"]).job(ranks).env("LD_LIBRARY_PATH", format!("{}/driver", *KIT))
}

fn every_kind_of_memory(way: &str, change: impl FnOnce(Job) -> Job) {
    let folder = scratch();
    change(on_stand_in("gpu/memory.c", 2).arg(folder.path()).arg(way)).passes();
}

#[test]
fn other_tests_pass_with_their_buffers_in_the_test_components_memory() {
    let run = Run::new(root().join("tests/gpu/run")).arg(prefix()).args([&KIT, "mock", "^short"]);
    run.timeout(Duration::from_secs(600)).passes();
}

#[test]
fn the_ranks_of_a_host_copy_from_device_to_device() {
    every_kind_of_memory("direct", |job| job.over(Transport::SHM));
}

#[test]
fn any_transport_is_staged_in_little_memory() {
    every_kind_of_memory("staged", |job| job.over(Transport::TCP).mca("mpi_device_staging_size", "1m"));
    every_kind_of_memory("staged", |job| job.over(Transport::QUIC));
}

#[test]
fn released_plugins_see_only_the_hosts_memory() {
    let released = format!("-I{}/tests/programs/plugins/abi-1", root().display());
    let plugins = [("pml.c", "pml_plain"), ("osc.c", "osc_orders")]
        .map(|(source, key)| Plugin::from_c(&format!("tests/programs/plugins/{source}"), key, &[&released]));
    let path = plugins.each_ref().map(Plugin::folder).join(":");
    every_kind_of_memory("staged", |job| {
        job.mca("mca_base_component_path", path).mca("pml", "plain").mca("osc", "orders")
    });
}

#[test]
fn what_the_driver_refuses_is_done_another_way_or_is_an_error() {
    let job = || on_stand_in("gpu/faults.c", 2).mca("mpi_device_mapping_limit", "4m");
    job().passes();
    job().mca("mpi_device_staging_size", 0).passes();
    let cause = "accelerator cuda cannot copy device memory: cuMemcpyAsync gave CUDA_ERROR_ILLEGAL_ADDRESS";
    job().arg("send").fails().stderr_has(&format!("MPI_Send: {cause}"));
    job().arg("reduce").fails().stderr_has(cause);
}

#[test]
fn objects_report_the_kinds_of_memory_that_were_asked_for_and_are_supported() {
    let folder = scratch();
    let job = || on_stand_in("gpu/kinds.c", 1).arg(folder.path().join("file"));
    let report = |asked: &str, world: &str, session: &str, cuda: u8| {
        let objects =
            ["session", "comm", "window", "file"].map(|name| format!("{name}=mpi,system,{session}\n"));
        format!(
            "asked={asked}\nworld=mpi,system{world}\ndefault=mpi,system{world}\n{}cuda={cuda}\n",
            objects.concat()
        )
    };
    let (asked, both) = ("system,CUDA:device,cuda:texture", "cuda:managed,mpi:alloc_mem");
    let asking = || job().flags(["-memory-alloc-kinds", asked]);
    assert_eq!(job().passes().stdout, report("none", "", both, 1));
    assert_eq!(job().env("OMPI_MCA_accelerator", "null").passes().stdout, report("none", "", both, 1));
    assert_eq!(asking().passes().stdout, report(asked, ",CUDA:device", both, 1));
    assert_eq!(asking().mca("accelerator", "^cuda").passes().stdout, report(asked, "", "mpi:alloc_mem", 0));
}

#[test]
fn a_program_that_uses_no_device_gets_no_driver() {
    on_stand_in("gpu/unused.c", 2).passes();
}
