//! The procedures in which what an argument means depends on the others.

use std::collections::BTreeMap;
use std::ffi::CStr;
use std::slice;
use std::sync::{Mutex, PoisonError};

use ferry_fortran::constants as standard;
use ferry_fortran::protocol::load;

use crate::Group;
use crate::abi::abi;
use crate::plan::Plan;
use crate::{Word, shared};

/// `MPI_Abi_get_version`, which is -1 in a library that is not the standard ABI.
pub unsafe fn abi_version(plan: &Plan, words: &[Word]) -> i32 {
    then(plan, words, || words[..2].iter().for_each(|&number| *(number as *mut i32) = -1))
}

/// `MPI_Get_version`, which agrees with the ABI's header.
pub unsafe fn version(plan: &Plan, words: &[Word]) -> i32 {
    then(plan, words, || {
        words.iter().zip(abi().version()).for_each(|(&place, number)| *(place as *mut i32) = number)
    })
}

/// `MPI_Comm_get_attr` and its like.
pub unsafe fn get_attribute(plan: &Plan, words: &[Word]) -> i32 {
    let value = words[2] as *mut &i32;
    with_constant_attribute(plan, words, |group| *value = lasting(group.outward(**value)))
}

/// Gets an attribute, and runs `translate` if it is a predefined one that holds a constant.
pub unsafe fn with_constant_attribute(plan: &Plan, words: &[Word], translate: impl FnOnce(Group)) -> i32 {
    let group = match Group::Keyval.inward(words[1] as i32) {
        standard::IO | standard::HOST => Group::Rank,
        standard::LASTUSEDCODE => Group::Error,
        standard::WIN_CREATE_FLAVOR => Group::WinFlavor,
        standard::WIN_MODEL => Group::WinModel,
        _ => return plan.forward(words),
    };
    then(plan, words, || {
        if *(words[3] as *const i32) != 0 {
            translate(group);
        }
    })
}

/// `MPI_Buffer_detach` and its like, which may give back `MPI_BUFFER_AUTOMATIC`.
pub unsafe fn detach(plan: &Plan, words: &[Word]) -> i32 {
    let address = words[words.len() - 2] as *mut Word;
    then(plan, words, || address.write_unaligned(abi().outward(Group::Buffer, address.read_unaligned())))
}

/// Leaves out of an info object of the standard ABI the keys that the program could not read.
pub unsafe fn drop_long_keys(info: Word) {
    /// The place of `MPI_MAX_INFO_KEY` among the sizes of strings.
    const KEY: usize = 2;
    type Function = unsafe extern "C" fn(Word, Word, Word) -> i32;
    if info as isize <= standard::INFO_NULL as isize {
        return;
    }
    let (mut count, mut key) = (0_i32, [0_u8; standard::MAX_INFO_KEY as usize]);
    let place = key.as_mut_ptr();
    shared::PLAN_MPI_Info_get_nkeys.target::<Function>()(info, &raw mut count as Word, 0);
    for index in (0..count as Word).rev() {
        shared::PLAN_MPI_Info_get_nthkey.target::<Function>()(info, index, place as Word);
        if CStr::from_ptr(place.cast()).count_bytes() >= abi().rooms()[KEY] {
            shared::PLAN_MPI_Info_delete.target::<Function>()(info, place as Word, 0);
        }
    }
}

/// `MPI_Type_get_contents`. The integers of an array type end with constants.
pub unsafe fn contents(plan: &Plan, words: &[Word]) -> i32 {
    then(plan, words, || {
        let (mut counts, mut combiner) = ([0_i64; 4], 0);
        let [integers, addresses, large, types] = counts.each_mut().map(|count| &raw mut *count as Word);
        let datatype = words[0];
        shared::PMPI_Type_get_envelope_c(
            datatype,
            integers,
            addresses,
            large,
            types,
            &raw mut combiner as Word,
        );
        let combiner = Group::Combiner.inward(combiner);
        if combiner != standard::COMBINER_SUBARRAY && combiner != standard::COMBINER_DARRAY {
            return;
        }
        let is_large = plan.name.to_bytes().ends_with(b"_c");
        let integers =
            slice::from_raw_parts_mut(words[4 + usize::from(is_large)] as *mut i32, counts[0] as _);
        let Some((order, integers)) = integers.split_last_mut() else { return };
        *order = Group::Order.outward(*order);
        if combiner == standard::COMBINER_DARRAY {
            let dimensions = integers[2] as usize;
            let before_grid = integers.rchunks_mut(dimensions).skip(1);
            for (values, group) in before_grid.zip([Group::Darg, Group::Distribution]) {
                translate(values, group);
            }
        }
    })
}

/// `MPI_Comm_spawn` and `MPI_Comm_spawn_multiple`. Away from the root, only the library knows how many codes it wrote.
pub unsafe fn spawn(plan: &Plan, words: &[Word]) -> i32 {
    static TAKE_CODE_COUNT: Plan = Plan::new(c"ferry_layer_take_code_count", &[]);
    let take_code_count: unsafe extern "C" fn() -> usize = TAKE_CODE_COUNT.target();
    let code = plan.forward(words);
    if let count @ 1.. = take_code_count() {
        translate(slice::from_raw_parts_mut(words[words.len() - 1] as *mut i32, count), Group::Error);
    }
    code
}

/// `MPI_T_pvar_handle_alloc`, whose object means nothing unless the variable is bound to a communicator.
pub unsafe fn watch_variable(plan: &Plan, words: &[Word]) -> i32 {
    let mut binding = 0_i32;
    shared::PMPI_T_pvar_get_info(words[1], 0, 0, 0, 0, 0, 0, 0, 0, &raw mut binding as Word, 0, 0, 0);
    if Group::Bind.inward(binding) == BIND_COMM { with_comm_at(plan, words, 2) } else { plan.forward(words) }
}

/// `MPI_T_event_handle_alloc`. Every event is bound to a communicator.
pub unsafe fn watch_event(plan: &Plan, words: &[Word]) -> i32 {
    with_comm_at(plan, words, 1)
}

/// `MPI_T_BIND_MPI_COMM` in the standard ABI.
const BIND_COMM: i32 = 2;

/// Makes a call of which one untyped argument points to a communicator, or is null.
unsafe fn with_comm_at(plan: &Plan, words: &[Word], position: usize) -> i32 {
    let comm = (words[position] != 0)
        .then(|| abi().inward(Group::Comm, load(words[position] as *const u8, abi().handle_size()) as Word));
    let mut words = words.to_vec();
    words[position] = comm.as_ref().map_or(0, |comm| std::ptr::from_ref(comm) as Word);
    plan.forward(&words)
}

/// Makes the call, and then runs `finish` if it succeeded.
unsafe fn then(plan: &Plan, words: &[Word], finish: impl FnOnce()) -> i32 {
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
