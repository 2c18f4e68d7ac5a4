//! The Fortran library for default integers of 4 bytes.

entries::standard_abi!(i32);
