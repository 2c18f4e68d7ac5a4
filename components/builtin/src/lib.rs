//! The one list of built-in components. Linking a component's crate is all that registers it.
#![forbid(unsafe_code)]

#[cfg(feature = "static")]
use ferry_attr as _;
#[cfg(feature = "static")]
use ferry_btl_self as _;
#[cfg(feature = "static")]
use ferry_btl_shm as _;
#[cfg(feature = "static")]
use ferry_btl_tcp as _;
#[cfg(feature = "static")]
use ferry_coll as _;
#[cfg(feature = "static")]
use ferry_convertor as _;
#[cfg(feature = "static")]
use ferry_io as _;
#[cfg(feature = "static")]
use ferry_osc as _;
#[cfg(feature = "static")]
use ferry_pml as _;
