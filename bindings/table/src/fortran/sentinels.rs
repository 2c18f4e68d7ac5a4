//! The variables whose addresses stand for special pointers, in the common blocks that each library describes.

use super::Module;
use crate::Abi;

/// In the order of the standard ABI's one block, which has room for 32 integers.
#[rustfmt::skip]
const NAMES: [&str; 10] = [
    "STATUS_IGNORE", "STATUSES_IGNORE", "BOTTOM", "IN_PLACE", "BUFFER_AUTOMATIC", "UNWEIGHTED", "WEIGHTS_EMPTY",
    "ERRCODES_IGNORE", "ARGV_NULL", "ARGVS_NULL",
];

/// Each variable of MPICH's `mpif.h`, in order, with its block.
const MPICH: [(&str, &str); 10] = [
    ("BOTTOM", "mpipriv1"),
    ("IN_PLACE", "mpipriv1"),
    ("STATUS_IGNORE", "mpipriv1"),
    ("STATUSES_IGNORE", "mpipriv2"),
    ("ERRCODES_IGNORE", "mpipriv2"),
    ("ARGVS_NULL", "mpiprivc"),
    ("ARGV_NULL", "mpiprivc"),
    ("UNWEIGHTED", "mpifcmb5"),
    ("WEIGHTS_EMPTY", "mpifcmb9"),
    ("BUFFER_AUTOMATIC", "mpifcmba"),
];

/// Their declarations.
pub(super) fn sentinels(abi: Abi, integer: usize, module: Module) -> String {
    let declare = |name: &str, block: &str| {
        let (number, is_own) = (format!("integer({integer})"), abi == Abi::Standard);
        let text = format!("character({})", if is_own { integer } else { 1 });
        let (kind, bounds) = match (name, module) {
            ("STATUS_IGNORE", Module::Mpi) => (number, "(MPI_STATUS_SIZE)"),
            ("STATUSES_IGNORE", Module::Mpi) => (number, "(MPI_STATUS_SIZE, 1)"),
            ("STATUS_IGNORE", Module::F08) => ("type(MPI_Status)".into(), ""),
            ("STATUSES_IGNORE", Module::F08) => ("type(MPI_Status)".into(), "(1)"),
            ("ERRCODES_IGNORE", _) if is_own => (number, "(9)"),
            ("ERRCODES_IGNORE" | "UNWEIGHTED" | "WEIGHTS_EMPTY", _) => (number, "(1)"),
            ("ARGV_NULL", _) => (text, "(1)"),
            ("ARGVS_NULL", _) => (text, "(1, 1)"),
            _ => (number, ""),
        };
        format!("      {kind} MPI_{name}{bounds}\n      common /{block}/ MPI_{name}\n")
    };
    let each =
        |text: &dyn Fn(&str, String) -> String| NAMES.map(|name| text(name, name.to_lowercase())).concat();
    match (abi, module) {
        (Abi::Standard, _) => each(&|name, _| declare(name, "ferry_sentinels")),
        (Abi::Ompi, _) => each(&|name, lower| match name {
            "BUFFER_AUTOMATIC" => String::new(),
            _ => declare(name, &format!("mpi_fortran_{lower}")),
        }),
        (Abi::Mpich, Module::Mpi) => MPICH.map(|(name, block)| declare(name, block)).concat(),
        (Abi::Mpich, Module::F08) => each(&|name, lower| {
            let symbol = match name {
                "BOTTOM" | "IN_PLACE" => format!("MPIR_F08_MPI_{name}"),
                "STATUS_IGNORE" | "STATUSES_IGNORE" => format!("MPIR_F08_MPI_{name}_OBJ"),
                _ => format!("__mpi_f08_link_constants_MOD_mpi_{lower}"),
            };
            declare(name, &format!("ferry_{lower}"))
                + &format!("      bind(C, name=\"{symbol}\") /ferry_{lower}/\n")
        }),
    }
}
