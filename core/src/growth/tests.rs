use std::ffi::{CString, c_char};
use std::mem::{MaybeUninit, offset_of};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use super::*;

/// The structs that say for themselves how much of them there is.
const SELF_SIZED: [&str; 8] = ["component", "operation", "attr", "coll", "convertor", "io", "osc", "pml"];

/// The headers in a folder of the checkout, without comments and with single spaces.
fn declarations(folder: &str) -> String {
    let files = std::fs::read_dir(format!("{}/../{folder}/ferry", env!("CARGO_MANIFEST_DIR"))).unwrap();
    let text: String = files.map(|file| std::fs::read_to_string(file.unwrap().path()).unwrap()).collect();
    let code = text.split("*/").map(|part| part.split("/*").next().unwrap());
    code.flat_map(str::split_whitespace).collect::<Vec<_>>().join(" ")
}

#[test]
fn released_structs_and_enums_have_changed_only_as_they_may() {
    let (released, current) = (declarations("tests/programs/plugins/abi-1"), declarations("core/include"));
    let mut structs = 0;
    for (start, _) in released.match_indices("struct ferry_").chain(released.match_indices("enum ")) {
        let definition = released[start..].split_inclusive("};").next().unwrap();
        let (kind, name) = match definition.splitn(4, ' ').collect::<Vec<_>>()[..] {
            [kind, name, "{", _] | [kind @ "enum", name @ "{", ..] => (kind, name),
            _ => continue,
        };
        let may_grow = kind == "enum"
            || size_of_struct(&CString::new(name).unwrap()) != 0
            || SELF_SIZED.contains(&&name["ferry_".len()..]);
        let kept = if may_grow { definition.trim_end_matches(" };") } else { definition };
        assert!(current.contains(kept), "built plugins depend on {definition}");
        structs += usize::from(kind == "struct");
    }
    assert_eq!(structs, 48);
}

#[test]
fn the_sizes_are_those_of_the_headers() {
    let fact = |(name, size): &(&CStr, usize)| format!("sizeof(struct {}) == {size}", name.to_string_lossy());
    crate::layout::assert_in_c(&SIZES.iter().map(fact).collect::<Vec<_>>());
}

#[test]
fn an_earlier_library_is_refused() {
    static REFUSALS: AtomicU32 = AtomicU32::new(0);
    extern "C" fn refuse(_: *const HostTable, _: *const c_char) {
        REFUSALS.fetch_add(1, Relaxed);
    }
    extern "C" fn one_word(_: *const HostTable, _: *const c_char) -> usize {
        8
    }
    let mut room = MaybeUninit::<HostTable>::zeroed();
    let table = room.as_mut_ptr();
    // SAFETY: the fields that are read have been written.
    unsafe {
        ((*table).size, (*table).refuse) = (offset_of!(HostTable, size_of) as u32, refuse);
        assert!(checked_host(table).is_none());
        ((*table).size, (*table).size_of) = (size_of::<HostTable>() as u32, one_word);
        assert!(checked_host(table).is_none());
    }
    assert_eq!(REFUSALS.load(Relaxed), 2);
}
