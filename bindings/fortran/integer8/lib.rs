//! The Fortran library for default integers of 8 bytes.

entries::standard_abi!(i64);
