//! What the authors of plugins meet.

mod contract;
mod examples;
mod rdma;
mod rejected;
mod released;
mod ucx;

use ferry_tests::{Job, Plugin, Program};

fn rust_transport() -> Plugin {
    Plugin::from_rust("examples/plugins/btl-dgram", "btl_dgram")
}

fn c_transport() -> Plugin {
    Plugin::from_c("examples/plugins/btl-cdgram/cdgram.c", "btl_cdgram", &[])
}

pub fn c_window_transport() -> Plugin {
    Plugin::from_c("examples/plugins/btl-cwindow/cwindow.c", "btl_cwindow", &[])
}

/// The transport `flawed`, whose priority is the highest.
pub fn flawed(flaw: &str) -> Plugin {
    Plugin::from_c("tests/programs/plugins/flawed.c", "btl_flawed", &[&format!("-DFLAW=\"{flaw}\"")])
}

/// A job in which every rank sends and receives.
pub fn ring(ranks: usize) -> Job {
    Program::new("plugins/ring.c").job(ranks)
}

pub fn ring_with(plugin: &Plugin) -> Job {
    ring(2).mca("mca_base_component_path", plugin.folder())
}
