//! Names the library.

fn main() {
    println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libferry_fortran_i8.so.1");
}
