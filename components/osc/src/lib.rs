//! The built-in osc components: `shm` for windows on one host, `adapter` for those that a network's adapter
//! can serve, and `p2p` for the rest.
//!
//! They are made of these parts. `messages` has a target carry out an origin's
//! orders. `direct` keeps the epochs of a component that reaches memory itself, and sends as messages what
//! that declines. `lock` is a window's lock on atomic words.

mod adapter;
mod agenda;
mod allocation;
mod direct;
mod fairness;
mod lock;
mod messages;
mod p2p;
mod shm;

ferry_core::component!(osc, adapter::Adapter);
ferry_core::component!(osc, p2p::P2p);
ferry_core::component!(osc, shm::Shm);
