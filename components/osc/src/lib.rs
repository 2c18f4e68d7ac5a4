//! The built-in osc components: `shm` for memory that is allocated on one host, and `p2p` for the rest.

mod fairness;
mod p2p;
mod shm;

ferry_core::component!(osc, p2p::P2p);
ferry_core::component!(osc, shm::Shm);
