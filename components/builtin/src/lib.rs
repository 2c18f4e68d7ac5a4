//! The one list of built-in components. Linking a component's crate is all that registers it.
#![forbid(unsafe_code)]

#[cfg(feature = "static")]
use {
    ferry_attr as _, ferry_btl_self as _, ferry_btl_shm as _, ferry_btl_tcp as _, ferry_coll as _,
    ferry_convertor as _, ferry_io as _, ferry_osc as _, ferry_pml as _,
};
