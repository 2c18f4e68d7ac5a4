//! What the library tells programs about its ABI.
//!
//! The Fortran datatypes are always defined, with gfortran's default sizes and logical values. The
//! standard lets a program set those only where the library does not know them.

use crate::error::{Error, ErrorClass, Result, bail};
use crate::info::Info;

const LOGICAL_SIZES: [usize; 5] = [1, 2, 4, 8, 16];

/// `MPI_Abi_get_info`.
pub fn info() -> Result<Info> {
    sizes(&[("aint", size_of::<isize>()), ("count", size_of::<i64>()), ("offset", size_of::<i64>())])
}

/// `MPI_Abi_get_fortran_info`.
pub fn fortran_info() -> Result<Info> {
    let mut info = sizes(&[("logical", 4), ("integer", 4), ("real", 4), ("double_precision", 8)])?;
    let families: [(&str, &[usize]); 4] = [
        ("logical", &LOGICAL_SIZES),
        ("integer", &[1, 2, 4, 8, 16]),
        ("real", &[2, 4, 8, 16]),
        ("complex", &[4, 8, 16, 32]),
    ];
    for (family, sizes) in families {
        sizes.iter().try_for_each(|size| info.set(format!("mpi_{family}{size}_supported"), "true"))?;
    }
    info.set("mpi_double_complex_supported", "true")?;
    Ok(info)
}

/// `MPI_Abi_get_fortran_booleans`: the bytes of `.TRUE.` and of `.FALSE.` in a logical of `size` bytes.
pub fn fortran_booleans(size: i32) -> Result<[Vec<u8>; 2]> {
    let Some(size) = LOGICAL_SIZES.into_iter().find(|&known| known as i32 == size) else {
        bail!(Arg, "no Fortran logical has {size} bytes");
    };
    let mut truth = vec![0; size];
    truth[if cfg!(target_endian = "little") { 0 } else { size - 1 }] = 1;
    Ok([truth, vec![0; size]])
}

/// The answer to `MPI_Abi_set_fortran_info` and `MPI_Abi_set_fortran_booleans`.
pub fn fortran_already_known() -> Error {
    Error::new(ErrorClass::Abi, "Fortran's properties are set already; see MPI_Abi_get_fortran_info")
}

fn sizes(types: &[(&str, usize)]) -> Result<Info> {
    let mut info = Info::default();
    types.iter().try_for_each(|(name, size)| info.set(format!("mpi_{name}_size"), size.to_string()))?;
    Ok(info)
}
