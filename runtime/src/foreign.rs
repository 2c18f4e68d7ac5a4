//! Recognising the handles of other ABIs, which reach a call when parts of a program were built for different
//! MPI libraries. This serves only messages.

use std::ffi::CStr;
use std::mem::MaybeUninit;

/// A layer flips these bits in a handle that it does not know by name, which makes the result negative.
const FLIPPED: isize = i32::MIN as isize;

/// MPICH's number for each kind of object, by the runtime's.
const MPICH_KINDS: [u32; 11] = [0, 1, 2, 3, 6, 11, 11, 5, 7, 14, 8];

/// What to do about it.
pub const ADVICE: &str = "Parts of this program were built for different MPI libraries. Build them all for one, as with mpicc --abi";

/// The handle as the program passed it.
pub fn as_given(word: usize) -> usize {
    if (word as isize) < 0 { word ^ FLIPPED as usize } else { word }
}

/// The name of a handle that is not valid, and its ABI, if it seems to be a good one of the same `kind` in another.
pub fn recognise(word: usize, kind: u32) -> Option<(String, &'static str)> {
    let (given, is_through_layer) = (as_given(word), (word as isize) < 0);
    let low = given as u32;
    let is_mpichs = |number: &u32| low >> 26 == 16 + number && low & 0x03ff_0000 == 0 || low == number << 26;
    let abi = match object_at(given) {
        Some(name) => return Some((name, "Open MPI's ABI")),
        None if is_through_layer && (32..1024).contains(&given) => "the standard ABI",
        None if MPICH_KINDS.get(kind as usize).is_some_and(is_mpichs) => "MPICH's ABI",
        None if (is_through_layer || (low as i32) < 0) && low >> 27 & 15 == kind => "another ABI",
        None => return None,
    };
    Some((format!("{low:#x}"), abi))
}

/// The name of the predefined object of Open MPI at `address`, of which MPICH's layer keeps only the low half.
fn object_at(address: usize) -> Option<String> {
    // SAFETY: the name is a C string.
    let near = unsafe { libc::dlsym(libc::RTLD_DEFAULT, c"ompi_mpi_comm_world".as_ptr()) }.addr();
    [address, near & !(u32::MAX as usize) | address as u32 as usize].into_iter().find_map(|address| {
        let mut found = MaybeUninit::<libc::Dl_info>::zeroed();
        // SAFETY: `dladdr` only compares the address. It fills in `found`, whose name is null or a C string.
        let name = unsafe {
            libc::dladdr(std::ptr::without_provenance(address), found.as_mut_ptr());
            CStr::from_ptr(found.assume_init().dli_sname.as_ref()?)
        };
        Some(name.to_str().ok().filter(|name| name.starts_with("ompi_"))?.into())
    })
}
