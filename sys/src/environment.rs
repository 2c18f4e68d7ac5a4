//! Settings that libraries take only from the environment.

use std::ffi::{CString, c_char};
use std::fmt::Display;

unsafe extern "C" {
    static mut environ: *const *const c_char;
}

/// Variables that the user has not set. They last until this is dropped, so that the program's children see none.
#[derive(Default)]
pub struct Defaults(Vec<&'static str>);

impl Defaults {
    /// Sets `name`, unless it has a value.
    pub fn set(&mut self, name: &'static str, value: impl Display) {
        if std::env::var_os(name).is_some() {
            return;
        }
        let entry = CString::new(format!("{name}={value}")).expect("a setting has no null byte");
        // SAFETY: the environment is null, or a list that a null ends. Unlike `setenv`, this frees nothing that
        // another of the program's threads may be reading.
        unsafe {
            let old = environ;
            let present =
                (0..).map_while(|index| (!old.is_null()).then(|| *old.add(index)).filter(|it| !it.is_null()));
            let new: Vec<_> = present.chain([entry.into_raw().cast_const(), std::ptr::null()]).collect();
            environ = new.leak().as_mut_ptr();
        }
        self.0.push(name);
    }
}

impl Drop for Defaults {
    fn drop(&mut self) {
        for name in self.0.iter().rev() {
            // SAFETY: this frees nothing either, and the program's own variables come earlier and so stay put.
            unsafe { std::env::remove_var(name) };
        }
    }
}
