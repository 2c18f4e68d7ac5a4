//! The Fortran library for default integers of 8 bytes.

entries::define_abi!(i64);
