//! The standard's rules for attributes in mixed languages, which must hold in either byte order.

use std::ffi::{c_int, c_void};

use ferry_attr::Hashed;
use ferry_core::attr::{Attr, Value};

const WIDE: i64 = 0x1234_5678_8000_0001;

fn holding(value: Value) -> Hashed {
    let mut store = Hashed::default();
    store.insert(0, 0, value.into());
    store
}

/// What C finds behind the pointer that it reads.
fn read_in_c<T: Copy>(value: Value) -> T {
    let store = holding(value);
    // SAFETY: each test names the type that the standard gives this value.
    unsafe { *store.get(0, 0).unwrap().as_pointer().cast::<T>() }
}

fn read_in_fortran(value: Value) -> (i32, i64, isize) {
    let value = **holding(value).get(0, 0).unwrap();
    (value.as_integer4(), value.as_integer8(), value.as_address())
}

#[test]
fn c_reads_its_own_pointer() {
    let mut target = 0;
    let pointer: *mut c_void = (&raw mut target).cast();
    assert_eq!(holding(pointer.into()).get(0, 0).unwrap().as_pointer(), pointer);
}

#[test]
fn c_reads_default_integers_through_a_pointer_to_int() {
    for number in [0, 7, -7, i32::MAX, i32::MIN] {
        for value in [Value::Int(number), Value::Integer4(number), Value::Integer8(number.into())] {
            assert_eq!(read_in_c::<c_int>(value), number, "{value:?}");
        }
    }
    assert_eq!(read_in_c::<c_int>(Value::Integer8(WIDE)), i32::MIN + 1);
}

#[test]
fn c_reads_an_address_through_a_pointer_to_aint() {
    for number in [7, -7, WIDE as isize] {
        assert_eq!(read_in_c::<isize>(Value::Address(number)), number);
    }
}

#[test]
fn fortran_sign_extends_narrow_values() {
    for value in [Value::Int(-7), Value::Integer4(-7), Value::Integer8(-7), Value::Address(-7)] {
        assert_eq!(read_in_fortran(value), (-7, -7, -7), "{value:?}");
    }
}

#[test]
fn fortran_truncates_wide_values_only_for_a_narrow_reader() {
    for value in [Value::Pointer(WIDE as usize), Value::Integer8(WIDE), Value::Address(WIDE as isize)] {
        assert_eq!(read_in_fortran(value), (i32::MIN + 1, WIDE, WIDE as isize), "{value:?}");
    }
}

#[test]
fn an_integer_survives_a_c_copy_callback_that_passes_it_through() {
    let original = Value::Address(5);
    assert_eq!(original.copied_as(original.as_pointer()), Value::Address(5));
    assert_eq!(original.copied_as(std::ptr::null_mut()), Value::Pointer(0));
}

#[test]
fn a_value_has_the_layout_of_the_c_header() {
    let value = Value::Address(-2);
    let start = std::ptr::from_ref(&value);
    assert_eq!(size_of::<Value>(), 16);
    // SAFETY: the first field is the kind.
    assert_eq!(unsafe { *start.cast::<u32>() }, 4);
    assert_eq!(value.as_pointer().addr() - start.addr(), 8);
}
