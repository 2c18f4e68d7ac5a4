//! The Fortran library for default integers of 4 bytes.

entries::define_abi!(i32);
