//! The error classes and codes that a program adds. Any thread may use them at any time.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicI32, Ordering};

use parking_lot::Mutex;

use super::{ErrorClass, Result, bail};
use crate::constants;

/// The longest string, which with its terminator fills `MPI_MAX_ERROR_STRING`.
const MAX_TEXT: usize = constants::MAX_ERROR_STRING as usize - 1;

/// The attribute `MPI_LASTUSEDCODE`: the greatest class.
pub(crate) static LAST_CLASS: AtomicI32 = AtomicI32::new(constants::ERR_LASTCODE);
static ADDED: Mutex<BTreeMap<i32, Added>> = Mutex::new(BTreeMap::new());

struct Added {
    /// A class is its own.
    class: i32,
    /// How many codes a class has.
    codes: usize,
    text: Option<Vec<u8>>,
}

/// `MPI_Add_error_class`.
pub fn add_class() -> Result<i32> {
    let mut added = ADDED.lock();
    let class = insert(&mut added, None)?;
    LAST_CLASS.store(class, Ordering::Relaxed);
    Ok(class)
}

/// `MPI_Add_error_code`.
pub fn add_code(class: i32) -> Result<i32> {
    let mut added = ADDED.lock();
    match added.get_mut(&class) {
        Some(entry) if entry.class == class => entry.codes += 1,
        None if ErrorClass::from_code(class).is_some() => {}
        _ => bail!(Arg, "{class} is not an error class"),
    }
    insert(&mut added, Some(class))
}

/// `MPI_Add_error_string`.
pub fn add_string(code: i32, text: &[u8]) -> Result<()> {
    if text.len() > MAX_TEXT {
        bail!(Arg, "the error string has {} bytes, and the limit is {MAX_TEXT}", text.len());
    }
    find(&mut ADDED.lock(), code)?.text = Some(text.into());
    Ok(())
}

/// `MPI_Remove_error_class`.
pub fn remove_class(class: i32) -> Result<()> {
    let mut added = ADDED.lock();
    match find(&mut added, class)? {
        entry if entry.class != class => bail!(Arg, "{class} is an error code, not a class"),
        Added { codes: 0, text: None, .. } => added.remove(&class),
        _ => bail!(Arg, "the error class {class} still has codes or a string; remove them first"),
    };
    let last = added.iter().rev().find(|(code, entry)| **code == entry.class);
    LAST_CLASS.store(last.map_or(constants::ERR_LASTCODE, |(class, _)| *class), Ordering::Relaxed);
    Ok(())
}

/// `MPI_Remove_error_code`.
pub fn remove_code(code: i32) -> Result<()> {
    let mut added = ADDED.lock();
    let class = match find(&mut added, code)? {
        entry if entry.class == code => bail!(Arg, "{code} is an error class, not a code"),
        Added { class, text: None, .. } => *class,
        _ => bail!(Arg, "the error code {code} still has a string; remove it first"),
    };
    added.remove(&code);
    added.entry(class).and_modify(|entry| entry.codes -= 1);
    Ok(())
}

/// `MPI_Remove_error_string`.
pub fn remove_string(code: i32) -> Result<()> {
    match find(&mut ADDED.lock(), code)?.text.take() {
        Some(_) => Ok(()),
        None => bail!(Arg, "the error code {code} has no string"),
    }
}

/// The class of a code that the program added.
pub fn class_of(code: i32) -> Option<i32> {
    Some(ADDED.lock().get(&code)?.class)
}

/// The string of a code that the program added, which is empty until one is set.
pub fn string_of(code: i32) -> Option<Vec<u8>> {
    Some(ADDED.lock().get(&code)?.text.clone().unwrap_or_default())
}

fn insert(added: &mut BTreeMap<i32, Added>, class: Option<i32>) -> Result<i32> {
    let last = added.last_key_value().map_or(constants::ERR_LASTCODE, |(code, _)| *code);
    let Some(code) = last.checked_add(1) else { bail!(NoMem, "every error code is in use") };
    added.insert(code, Added { class: class.unwrap_or(code), codes: 0, text: None });
    Ok(code)
}

fn find(added: &mut BTreeMap<i32, Added>, code: i32) -> Result<&mut Added> {
    match added.get_mut(&code) {
        Some(entry) => Ok(entry),
        None => bail!(Arg, "{code} is not an error class or code that the program has added"),
    }
}
