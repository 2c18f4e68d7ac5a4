//! The procedures in which what an argument means depends on the others.

use std::collections::BTreeMap;
use std::slice;
use std::sync::{Mutex, PoisonError};

use crate::group::Group;
use crate::length::is_root;
use crate::plan::{Language, Plan};
use crate::{Word, entries};

/// `MPI_DISPLACEMENT_CURRENT` in MPICH's ABI, and in the standard's.
const DISPLACEMENT_CURRENT: [i64; 2] = [-54_278_278, -1];

/// The standard ABI's values for the combiners whose arguments include constants.
const SUBARRAY: i32 = 111;
const DARRAY: i32 = 112;

/// `MPI_Abi_get_version`, which is -1 in a library that is not the standard ABI.
pub unsafe fn abi_version(plan: &Plan, words: &[Word]) -> Word {
    then(plan, words, || words[..2].iter().for_each(|&number| *(number as *mut i32) = -1))
}

/// `MPI_Comm_get_attr` and its like, where Fortran gets a `T`. Some predefined attributes hold constants.
pub unsafe fn get_attribute<T>(plan: &Plan, words: &[Word]) -> Word {
    let (key, value, found) = (plan.language.int(words[1]), words[2], words[3] as *const i32);
    let group = match Group::Keyval.inward(key) {
        502 | 503 => Group::Rank, // MPI_IO and MPI_HOST
        506 => Group::Error,      // MPI_LASTUSEDCODE
        604 => Group::WinFlavor,  // MPI_WIN_CREATE_FLAVOR
        605 => Group::WinModel,   // MPI_WIN_MODEL
        _ => return plan.forward(words),
    };
    then(plan, words, || match plan.language {
        _ if *found == 0 => {}
        Language::C => *(value as *mut &i32) = lasting(group.outward(**(value as *const &i32))),
        Language::Fortran if size_of::<T>() == 4 => {
            *(value as *mut i32) = group.outward(*(value as *const i32))
        }
        Language::Fortran => *(value as *mut i64) = group.outward(*(value as *const i64) as i32).into(),
    })
}

/// `MPI_Buffer_detach` and its like, which may give back `MPI_BUFFER_AUTOMATIC`.
pub unsafe fn detach(plan: &Plan, words: &[Word]) -> Word {
    if plan.language == Language::Fortran {
        return plan.forward(words);
    }
    let address = words[words.len() - 2] as *mut Word;
    then(plan, words, || *address = Language::C.sentinel(*address))
}

/// `MPI_File_set_view`.
pub unsafe fn set_view(plan: &Plan, words: &[Word]) -> Word {
    let swap = |displacement| match DISPLACEMENT_CURRENT.iter().position(|&it| it == displacement) {
        Some(abi) => DISPLACEMENT_CURRENT[1 - abi],
        None => displacement,
    };
    let mut words = words.to_vec();
    let displacement;
    words[1] = match plan.language {
        Language::C => swap(words[1] as i64) as Word,
        Language::Fortran => {
            displacement = swap(*(words[1] as *const i64));
            &raw const displacement as Word
        }
    };
    plan.forward(&words)
}

/// `MPI_Type_get_contents`. The integers of an array type end with constants.
pub unsafe fn contents(plan: &Plan, words: &[Word]) -> Word {
    then(plan, words, || {
        let (mut counts, mut combiner) = ([0_i64; 4], 0);
        let [integers, addresses, large, types] = counts.each_mut().map(|count| &raw mut *count as Word);
        let datatype = plan.language.int(words[0]) as Word;
        entries::PMPI_Type_get_envelope_c(
            datatype,
            integers,
            addresses,
            large,
            types,
            &raw mut combiner as Word,
        );
        let combiner = Group::Combiner.inward(combiner);
        if combiner != SUBARRAY && combiner != DARRAY {
            return;
        }
        let is_large = plan.name.to_bytes().ends_with(b"_c");
        let integers =
            slice::from_raw_parts_mut(words[4 + usize::from(is_large)] as *mut i32, counts[0] as _);
        let Some((order, integers)) = integers.split_last_mut() else { return };
        *order = Group::Order.outward(*order);
        if combiner == DARRAY {
            let dimensions = integers[2] as usize;
            let before_grid = integers.rchunks_mut(dimensions).skip(1);
            for (values, group) in before_grid.zip([Group::Darg, Group::Distribution]) {
                translate(values, group);
            }
        }
    })
}

/// `MPI_Comm_spawn`.
pub unsafe fn spawn(plan: &Plan, words: &[Word]) -> Word {
    spawn_some(plan, words, &words[4..], || plan.language.int(words[2]).into())
}

/// `MPI_Comm_spawn_multiple`.
pub unsafe fn spawn_multiple(plan: &Plan, words: &[Word]) -> Word {
    spawn_some(plan, words, &words[5..], || {
        let (programs, sizes) = (plan.language.int(words[0]).max(0) as usize, words[3] as *const i32);
        let sizes = if sizes.is_null() { &[] } else { slice::from_raw_parts(sizes, programs) };
        sizes.iter().map(|&size| i64::from(size)).sum()
    })
}

/// Translates the codes of a failed spawn, whose number only the root knows. `last` starts with `root`.
unsafe fn spawn_some(plan: &Plan, words: &[Word], last: &[Word], processes: impl FnOnce() -> i64) -> Word {
    let code = plan.forward(words);
    let (root, comm, codes) = (plan.language.int(last[0]), plan.language.int(last[1]), last[3]);
    let ignored = codes == 0 || plan.language.sentinel(codes) != codes;
    if Group::Error.inward(code as i32) == ERR_SPAWN && !ignored && is_root(root, comm) {
        translate(slice::from_raw_parts_mut(codes as *mut i32, processes().max(0) as usize), Group::Error);
    }
    code
}

/// `MPI_ERR_SPAWN` in the standard ABI.
const ERR_SPAWN: i32 = 53;

/// `MPI_T_pvar_handle_alloc`, whose object means nothing unless the variable is bound to a communicator.
pub unsafe fn watch_variable(plan: &Plan, words: &[Word]) -> Word {
    let mut binding = 0_i32;
    entries::PMPI_T_pvar_get_info(words[1], 0, 0, 0, 0, 0, 0, 0, 0, &raw mut binding as Word, 0, 0, 0);
    if Group::Bind.inward(binding) == BIND_COMM { with_comm_at(plan, words, 2) } else { plan.forward(words) }
}

/// `MPI_T_event_handle_alloc`. Every event is bound to a communicator.
pub unsafe fn watch_event(plan: &Plan, words: &[Word]) -> Word {
    with_comm_at(plan, words, 1)
}

/// `MPI_T_BIND_MPI_COMM` in the standard ABI.
const BIND_COMM: i32 = 2;

/// Makes a call of which one untyped argument points to a communicator, or is null.
unsafe fn with_comm_at(plan: &Plan, words: &[Word], position: usize) -> Word {
    let comm = (words[position] as *const i32).as_ref().map(|&comm| Group::Comm.inward(comm) as Word);
    let mut words = words.to_vec();
    words[position] = comm.as_ref().map_or(0, |comm| std::ptr::from_ref(comm) as Word);
    plan.forward(&words)
}

/// Makes the call, and then runs `finish` if it succeeded.
unsafe fn then(plan: &Plan, words: &[Word], finish: impl FnOnce()) -> Word {
    let code = plan.forward(words);
    if code == 0 {
        finish();
    }
    code
}

fn translate(values: &mut [i32], group: Group) {
    values.iter_mut().for_each(|value| *value = group.outward(*value));
}

/// A place that holds `value` for good, since programs keep the pointer to an attribute.
fn lasting(value: i32) -> &'static i32 {
    static PLACES: Mutex<BTreeMap<i32, &i32>> = Mutex::new(BTreeMap::new());
    let mut places = PLACES.lock().unwrap_or_else(PoisonError::into_inner);
    places.entry(value).or_insert_with(|| Box::leak(Box::new(value)))
}
