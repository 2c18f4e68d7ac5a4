//! Generates the layer's constants and entry points from the table of procedures.

use ferry_table::{Abi, layer};

fn main() -> std::io::Result<()> {
    layer::build(Abi::Ompi)
}
