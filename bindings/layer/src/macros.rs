//! What a layer is written with.

/// Makes the crate a layer, given its unit struct `Own` that is an [`Abi`](crate::Abi), and what its build script has
/// generated in `library.rs`.
#[macro_export]
macro_rules! library {
    () => {
        #[unsafe(no_mangle)]
        static FERRY_LAYER_ABI: &dyn $crate::Abi = &Own;

        // A process may load both layers, and each must keep to its own.
        std::arch::global_asm!(".hidden FERRY_LAYER_ABI, FERRY_FORTRAN_ABI");

        #[allow(non_snake_case, non_upper_case_globals, clashing_extern_declarations, unused, clippy::all)]
        mod generated {
            use ferry_fortran::{Address, Handles};
            use $crate::{Access, Group, Named, Values, Word, quick, refuse, shared, step};

            use super::Own;

            include!(concat!(env!("OUT_DIR"), "/library.rs"));
        }
    };
}

/// Exports a function under several names.
#[macro_export]
macro_rules! export {
    ($(fn [$($name:ident)+] $parameters:tt -> $returns:ty $body:block)*) => {$($(
        #[unsafe(no_mangle)]
        #[allow(non_snake_case)]
        pub unsafe extern "C" fn $name $parameters -> $returns $body
    )+)*};
}

/// Exports variables that hold zeros.
#[macro_export]
macro_rules! variables {
    ($($name:ident: $Array:ty,)*) => {$(
        #[unsafe(no_mangle)]
        static mut $name: $Array = [0; _];
    )*};
}

/// Fortran's sentinels, each as a variable and any offset in bytes, with its pointer in C.
#[macro_export]
macro_rules! sentinels {
    ($($variable:ident $(+ $offset:literal)? => $c:expr),*) => {[$(
        ferry_fortran::Sentinel { fortran: (&raw const $variable).cast::<u8>()$(.wrapping_add($offset))?, c: $c }
    ),*]};
}

/// Describes the layer to `ferry-fortran`, and tells C where Fortran's `MPI_STATUS_IGNORE` and its like are.
#[macro_export]
macro_rules! fortran_abi {
    (handle: $Handle:ty, [$mpif:expr, $f08:expr]) => {
        #[unsafe(no_mangle)]
        static FERRY_FORTRAN_ABI: ferry_fortran::Abi = ferry_fortran::Abi {
            integer: size_of::<i32>(),
            handle: size_of::<$Handle>(),
            handles: generated::FORTRAN_HANDLES,
            status: generated::STATUS_SIZE,
            idle: generated::IDLE,
            checks: false,
            sentinels: [$mpif, $f08],
            null_conversions: &[
                ferry_fortran::Address(
                    generated::fortran::__mpi_f08_callbacks_MOD_mpi_conversion_fn_null as _,
                ),
                ferry_fortran::Address(
                    generated::fortran::__mpi_f08_callbacks_MOD_mpi_conversion_fn_null_c as _,
                ),
            ],
        };

        #[unsafe(no_mangle)]
        static mut MPI_F_STATUS_IGNORE: *const u8 = $mpif.statuses[0].fortran;
        #[unsafe(no_mangle)]
        static mut MPI_F_STATUSES_IGNORE: *const u8 = $mpif.statuses[1].fortran;
        #[unsafe(no_mangle)]
        static mut MPI_F08_STATUS_IGNORE: *const u8 = $f08.statuses[0].fortran;
        #[unsafe(no_mangle)]
        static mut MPI_F08_STATUSES_IGNORE: *const u8 = $f08.statuses[1].fortran;
    };
}
