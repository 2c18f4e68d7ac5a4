//! The procedures that C has no function for: the predefined callbacks, and those of Fortran alone.

use crate::abi::FERRY_FORTRAN_ABI as ABI;
use crate::call::Word;
use crate::constants::{ERR_CONVERSION, SUCCESS};
use crate::protocol::{Descriptor, load, store};

/// Exports a function under each of some names.
macro_rules! export {
    ($([$($name:ident)*] $parameters:tt $body:block)*) => {$($(
        #[unsafe(no_mangle)]
        #[allow(non_snake_case)]
        pub unsafe extern "C" fn $name $parameters $body
    )*)*};
}

export! {
    [mpi_null_copy_fn_ mpi_comm_null_copy_fn_ mpi_type_null_copy_fn_ mpi_win_null_copy_fn_]
    (_: Word, _: Word, _: Word, _: Word, _: Word, flag: Word, ierror: Word) {
        set(flag, 0);
        set(ierror, SUCCESS);
    }

    [mpi_comm_dup_fn_ mpi_type_dup_fn_ mpi_win_dup_fn_]
    (_: Word, _: Word, _: Word, old: Word, new: Word, flag: Word, ierror: Word) {
        duplicate(size_of::<isize>(), old, new, flag, ierror);
    }

    [mpi_dup_fn_]
    (_: Word, _: Word, _: Word, old: Word, new: Word, flag: Word, ierror: Word) {
        duplicate(ABI.integer, old, new, flag, ierror);
    }

    [mpi_null_delete_fn_ mpi_comm_null_delete_fn_ mpi_type_null_delete_fn_ mpi_win_null_delete_fn_]
    (_: Word, _: Word, _: Word, _: Word, ierror: Word) {
        set(ierror, SUCCESS);
    }

    // Only their addresses mean anything.
    [mpi_conversion_fn_null_ mpi_conversion_fn_null_c_]
    (_: Word, _: Word, _: Word, _: Word, _: Word, _: Word, ierror: Word) {
        set(ierror, ERR_CONVERSION);
    }

    // It works by being a call that the compiler cannot see into.
    [mpi_f_sync_reg_ pmpi_f_sync_reg_ MPI_F_sync_reg_fts PMPI_F_sync_reg_fts MPI_F_sync_reg_f08ts PMPI_F_sync_reg_f08ts]
    (_: Word) {}

    [MPI_Sizeof_fts PMPI_Sizeof_fts MPI_Sizeof_f08ts PMPI_Sizeof_f08ts]
    (x: &Descriptor, size: Word, ierror: Word) {
        set(size, x.element as i32);
        set(ierror, SUCCESS);
    }
}

/// `==` or `/=` on two handles of any one type.
pub unsafe fn are_equal(one: Word, other: Word) -> bool {
    load(one, ABI.integer) == load(other, ABI.integer)
}

unsafe fn duplicate(size: usize, old: Word, new: Word, flag: Word, ierror: Word) {
    store(new, size, load(old, size));
    set(flag, 1);
    set(ierror, SUCCESS);
}

/// Sets a default integer or logical, unless it is an absent argument.
pub unsafe fn set(at: Word, value: i32) {
    if !at.is_null() {
        store(at, ABI.integer, value.into());
    }
}
