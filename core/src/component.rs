//! What every component has, and the descriptor that carries it across the plugin boundary.

use std::any::Any;
use std::ffi::{CStr, c_char, c_void};
use std::panic::{AssertUnwindSafe, catch_unwind};

use crate::host::HostTable;
use crate::{Error, Host, Param};

/// The part of a component that is the same in every framework.
///
/// The library calls a component from one thread at a time, and drops it at shutdown.
pub trait Component: Sized + 'static {
    /// The name that users select it by: lower-case letters and digits.
    const NAME: &'static CStr;
    /// One line for `ferry-info`.
    const ABOUT: &'static CStr;
    /// The default of `<framework>_<name>_priority`. The highest is preferred.
    const PRIORITY: i32;
    /// Other names that it answers to, in parameter names too, separated by commas.
    const ALIASES: &'static CStr = c"";
    /// Its parameters. Their values are checked before [`open`](Self::open).
    const PARAMS: &'static [Param] = &[];

    /// Reads parameters and does nothing costly, since the component may never be used.
    ///
    /// An error drops the component quietly, unless the user asked for it by name.
    fn open(host: Host) -> Result<Self, Error>;
}

/// Registers a type as a component of a framework: `ferry_core::component!(btl, MyTransport);`
#[macro_export]
macro_rules! component {
    ($framework:ident, $component:ty) => {
        const _: () = {
            static TABLE: $crate::$framework::Table = $crate::$framework::Table::of::<$component>();
            static DESCRIPTOR: $crate::Descriptor = $crate::Descriptor::of::<$component, _>(&TABLE);
            // SAFETY: the table was made for the same component.
            $crate::inventory::submit!(unsafe { $crate::Registration::new(&DESCRIPTOR) });
        };
    };
}

/// A framework's table of functions.
///
/// # Safety
/// The type is `repr(C)`, holds only function pointers, and grows only at the end. Slots past
/// the `REQUIRED` ones are `Option`s, which read as `None` for a plugin built before they were added.
pub unsafe trait Framework: Copy + 'static {
    /// The framework's name in parameters and file names.
    const NAME: &'static CStr;
    /// How many slots every component fills in: those of the table's first release.
    const REQUIRED: usize;
}

/// The first word of a descriptor.
pub const MAGIC: u64 = u64::from_be_bytes(*b"FerryMCA");
/// Changes only when the boundary changes other than by growing a table.
pub const ABI_VERSION: u32 = 1;

/// `struct ferry_component`.
#[repr(C)]
pub struct Descriptor {
    pub magic: u64,
    pub abi_version: u32,
    pub size: u32,
    pub framework: *const c_char,
    pub name: *const c_char,
    pub aliases: *const c_char,
    pub about: *const c_char,
    pub priority: i32,
    pub param_count: u32,
    pub params: *const Param,
    pub open: Option<unsafe extern "C" fn(*const HostTable) -> *mut c_void>,
    pub close: Option<unsafe extern "C" fn(*mut c_void)>,
    pub table: *const c_void,
    pub table_size: usize,
}

// SAFETY: a descriptor and all that it points to are immutable and live for ever.
unsafe impl Sync for Descriptor {}

impl Descriptor {
    /// How many bytes every descriptor has. Later fields read as zero for a plugin built before them.
    pub const REQUIRED: usize = std::mem::offset_of!(Self, table_size) + size_of::<usize>();

    /// Describes `C`, whose framework table is `table`.
    pub const fn of<C: Component, F: Framework>(table: &'static F) -> Self {
        Self {
            magic: MAGIC,
            abi_version: ABI_VERSION,
            size: size_of::<Self>() as u32,
            framework: F::NAME.as_ptr(),
            name: C::NAME.as_ptr(),
            aliases: C::ALIASES.as_ptr(),
            about: C::ABOUT.as_ptr(),
            priority: C::PRIORITY,
            param_count: C::PARAMS.len() as u32,
            params: C::PARAMS.as_ptr(),
            open: Some(open::<C>),
            close: Some(close::<C>),
            table: std::ptr::from_ref(table).cast(),
            table_size: size_of::<F>(),
        }
    }
}

/// An entry in the registry of the shared object or program that holds it.
pub struct Registration(&'static Descriptor);

impl Registration {
    /// # Safety
    /// The descriptor is valid as `ferry/component.h` says, and its table suits what `open` returns.
    pub const unsafe fn new(descriptor: &'static Descriptor) -> Self {
        Self(descriptor)
    }

    /// The descriptors that are registered.
    pub fn all() -> impl Iterator<Item = &'static Descriptor> {
        inventory::iter::<Self>().map(|registration| registration.0)
    }
}

inventory::collect!(Registration);

/// A plugin's one export: its descriptors by index, then null.
#[unsafe(no_mangle)]
extern "C" fn ferry_plugin_component(index: usize) -> *const Descriptor {
    Registration::all().nth(index).map_or(std::ptr::null(), std::ptr::from_ref)
}

/// What a Rust component's `this` pointer points to.
pub(crate) struct Instance<C> {
    component: C,
    host: Host,
}

impl<C> Instance<C> {
    /// Runs one call from the library. A panic ends the job.
    ///
    /// # Safety
    /// `this` came from `open::<C>`, and no other call on it is under way.
    #[inline(always)]
    pub(crate) unsafe fn call<R>(this: *mut c_void, body: impl FnOnce(&mut C, Host) -> R) -> R {
        // SAFETY: the caller's promise.
        let Self { component, host } = unsafe { &mut *this.cast::<Self>() };
        // The host is read again only after a panic, so that no register has to keep it.
        catch_unwind(AssertUnwindSafe(|| body(component, *host)))
            .unwrap_or_else(|panic| panicked(*host, &*panic))
    }
}

/// Runs `body`, ending the job in the component's name if it panics.
#[inline(always)]
pub(crate) fn guard<R>(host: Host, body: impl FnOnce() -> R) -> R {
    catch_unwind(AssertUnwindSafe(body)).unwrap_or_else(|panic| panicked(host, &*panic))
}

#[cold]
fn panicked(host: Host, panic: &(dyn Any + Send)) -> ! {
    let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
    host.fail(format_args!("panicked: {}", text.unwrap_or("no message")))
}

unsafe extern "C" fn open<C: Component>(table: *const HostTable) -> *mut c_void {
    // SAFETY: the library passes a table that is never freed.
    let Some(host) = (unsafe { crate::growth::checked_host(table) }) else { return std::ptr::null_mut() };
    match guard(host, || C::open(host)) {
        Ok(component) => Box::into_raw(Box::new(Instance { component, host })).cast(),
        Err(error) => {
            host.refuse(&error);
            std::ptr::null_mut()
        }
    }
}

unsafe extern "C" fn close<C: Component>(this: *mut c_void) {
    // SAFETY: `this` came from `open::<C>`, and the library closes it once.
    let instance = unsafe { Box::from_raw(this.cast::<Instance<C>>()) };
    guard(instance.host, || drop(instance));
}

/// Defines a framework's `Table` from one body for each slot. Each body sees the component and its host
/// under the two given names. The slots of the first release come first, and optional ones follow a `;`.
macro_rules! table {
    ($name:literal = $c_type:ident, $C:ident: $Trait:path, |$component:ident, $host:ident|
     $(fn $slot:ident($($argument:ident: $type:ty),*) -> $result:ty $body:block)*
     $(; $(fn $optional:ident($($more:ident: $more_type:ty),*) -> $answer:ty $optional_body:block)*)?) => {
        #[doc(hidden)]
        #[derive(Clone, Copy)]
        #[repr(C)]
        pub struct Table {
            $(pub $slot: unsafe extern "C" fn(*mut std::ffi::c_void, $($type),*) -> $result,)*
            $($(pub $optional: Option<unsafe extern "C" fn(*mut std::ffi::c_void, $($more_type),*) -> $answer>,)*)?
        }

        // SAFETY: the table is `repr(C)` and all function pointers.
        unsafe impl $crate::Framework for Table {
            const NAME: &'static std::ffi::CStr = $name;
            const REQUIRED: usize = [$(stringify!($slot)),*].len();
        }

        impl Table {
            pub const fn of<$C: $Trait>() -> Self {
                $crate::component::slots! { $C: $Trait, |$component, $host|
                    $(fn $slot($($argument: $type),*) -> $result $body)*
                    $($(fn $optional($($more: $more_type),*) -> $answer $optional_body)*)?
                }
                Self { $($slot: $slot::<$C>,)* $($($optional: Some($optional::<$C>),)*)? }
            }
        }

        #[cfg(test)]
        mod slots {
            $crate::layout::matches_c! { struct super::Table = $c_type { $($slot),* $($(, $optional)*)? } }
        }
    };
}

/// Defines a C function for each body, which is guarded against panics.
macro_rules! slots {
    ($C:ident: $Trait:path, |$component:ident, $host:ident|
     $(fn $slot:ident($($argument:ident: $type:ty),*) -> $result:ty $body:block)*) => {
        $(
            #[allow(unused_variables, clippy::unused_unit)]
            unsafe extern "C" fn $slot<$C: $Trait>(this: *mut std::ffi::c_void, $($argument: $type),*) -> $result {
                // SAFETY: the library calls one slot at a time, on the component that the table
                // was made for, with pointers that are valid as `ferry/plugin.h` says.
                unsafe { $crate::component::Instance::<$C>::call(this, |$component, $host| $body) }
            }
        )*
    };
}
pub(crate) use {slots, table};

#[cfg(test)]
crate::layout::matches_c! {
    struct Descriptor = ferry_component {
        magic, abi_version, size, framework, name, aliases, about, priority, param_count, params, open, close,
        table, table_size
    }
    const FERRY_MAGIC = MAGIC;
    const FERRY_ABI_VERSION = ABI_VERSION;
}
