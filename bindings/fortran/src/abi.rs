//! What differs between the shared libraries that are made from this crate.

use crate::constants;
use crate::handles::{Address, Handles};

/// The sizes and special values on the two sides. A shared library defines one, as `FERRY_FORTRAN_ABI`.
pub struct Abi {
    /// The bytes in a default `INTEGER` or `LOGICAL`.
    pub integer: usize,
    /// The bytes in a C handle.
    pub handle: usize,
    /// C's handles, unless they are the same numbers as Fortran's.
    pub handles: Option<&'static Handles>,
    /// The integers in a status.
    pub status: usize,
    /// `MPI_PROC_NULL`, `MPI_ROOT` and `MPI_NO_OP` in C.
    pub idle: [Address; 3],
    /// Whether contiguous buffers are checked against their counts and datatypes, which takes the standard's
    /// numbers for the datatypes.
    pub checks: bool,
    /// Those of `mpif.h` and `mpi`, and those of `mpi_f08`.
    pub sentinels: [Sentinels; 2],
    /// Other functions that are `MPI_CONVERSION_FN_NULL`.
    pub null_conversions: &'static [Address],
}

/// The variables that stand for special pointers.
#[derive(Clone, Copy)]
pub struct Sentinels {
    /// `MPI_BOTTOM`, `MPI_IN_PLACE` and `MPI_BUFFER_AUTOMATIC`.
    pub buffers: [Sentinel; 3],
    /// `MPI_STATUS_IGNORE` and `MPI_STATUSES_IGNORE`.
    pub statuses: [Sentinel; 2],
    /// `MPI_UNWEIGHTED` and `MPI_WEIGHTS_EMPTY`.
    pub weights: [Sentinel; 2],
    /// `MPI_ERRCODES_IGNORE`.
    pub error_codes: [Sentinel; 1],
    /// `MPI_ARGV_NULL` and `MPI_ARGVS_NULL`.
    pub arguments: [Sentinel; 2],
}

/// A variable whose address stands for a special pointer.
#[derive(Clone, Copy)]
pub struct Sentinel {
    /// The variable.
    pub fortran: *const u8,
    /// The pointer in C.
    pub c: usize,
}

// SAFETY: the address is only compared.
unsafe impl Sync for Sentinel {}

unsafe extern "Rust" {
    pub(crate) safe static FERRY_FORTRAN_ABI: Abi;
}

/// What C is given for `address`, if that is one of `sentinels`.
#[inline(always)]
pub(crate) fn special(sentinels: &[Sentinel], address: *const u8) -> Option<usize> {
    sentinels.iter().find(|sentinel| sentinel.fortran == address).map(|sentinel| sentinel.c)
}

impl Abi {
    /// The ABI of a library over `libmpi_abi`. The places in `block` are those that the generator of
    /// `mpif.h` gives the variables.
    pub const fn standard(integer: usize, block: *const u8) -> Self {
        macro_rules! sentinels {
            ($($place:literal $name:ident),*) => {
                [$(Sentinel { fortran: block.wrapping_add($place * integer), c: constants::$name }),*]
            };
        }
        let sentinels = Sentinels {
            statuses: sentinels!(0 STATUS_IGNORE, 8 STATUSES_IGNORE),
            buffers: sentinels!(16 BOTTOM, 17 IN_PLACE, 18 BUFFER_AUTOMATIC),
            weights: sentinels!(19 UNWEIGHTED, 20 WEIGHTS_EMPTY),
            error_codes: sentinels!(21 ERRCODES_IGNORE),
            arguments: sentinels!(30 ARGV_NULL, 31 ARGVS_NULL),
        };
        Self {
            integer,
            handle: size_of::<usize>(),
            handles: None,
            status: constants::F_STATUS_SIZE as usize,
            idle: [
                Address::number(constants::PROC_NULL as isize),
                Address::number(constants::ROOT as isize),
                Address::number(constants::NO_OP as isize),
            ],
            checks: true,
            sentinels: [sentinels; 2],
            null_conversions: &[],
        }
    }
}

/// Defines the common block of the sentinels and the standard [`Abi`], given the type of a default integer.
#[macro_export]
macro_rules! standard_abi {
    ($Integer:ty) => {
        /// As aligned as gfortran may want a common block. The linker warns unless the sizes agree, and
        /// so of a program that is linked for the wrong size of integer.
        #[repr(C, align(64))]
        struct Block([$Integer; 32]);

        /// A block that is not zero is a definition, to which every program's and library's is bound.
        #[unsafe(export_name = "ferry_sentinels_")]
        static mut BLOCK: Block = Block([1; _]);

        #[unsafe(no_mangle)]
        static FERRY_FORTRAN_ABI: $crate::Abi =
            $crate::Abi::standard(size_of::<$Integer>(), (&raw const BLOCK).cast());
    };
}
