//! Info objects.

use super::prelude::*;

type NewInfo = Out<Handle<Info>>;

pub fn info_create(new: NewInfo) -> Result<()> {
    new.set(Info::default().into_handle()?)
}

pub fn info_create_env(_argc: i32, _argv: *mut *mut c_char, new: NewInfo) -> Result<()> {
    new.set(Info::environment().into_handle()?)
}

pub fn get_hw_resource_info(new: NewInfo) -> Result<()> {
    new.set(Info::hardware().into_handle()?)
}

pub fn info_dup(info: Handle<Info>, new: NewInfo) -> Result<()> {
    new.set(Info::with(info, |info| Ok(info.clone()))?.into_handle()?)
}

pub fn info_free(info: InOut<Handle<Info>>) -> Result<()> {
    Info::free(info.get())?;
    info.set(Handle::NULL)
}

pub fn info_set(info: Handle<Info>, key: &CStr, value: &CStr) -> Result<()> {
    Info::with(info, |info| info.set(key.to_bytes(), value.to_bytes()))
}

pub fn info_delete(info: Handle<Info>, key: &CStr) -> Result<()> {
    Info::with(info, |info| info.delete(key.to_bytes()))
}

pub unsafe fn info_get(
    info: Handle<Info>,
    key: &CStr,
    len: i32,
    out: StringStart,
    flag: Out<bool>,
) -> Result<()> {
    // This length leaves out the terminator.
    let out = out.with_room(i64::from(len) + i64::from(len >= 0))?;
    look_up(info, key, flag, |value| {
        out.set(value);
        Ok(())
    })
}

pub unsafe fn info_get_string(
    info: Handle<Info>,
    key: &CStr,
    room: InOut<i32>,
    out: StringStart,
    flag: Out<bool>,
) -> Result<()> {
    look_up(info, key, flag, |value| out.set(value, &room))
}

pub fn info_get_valuelen(info: Handle<Info>, key: &CStr, len: Out<i32>, flag: Out<bool>) -> Result<()> {
    look_up(info, key, flag, |value| len.set(value.len() as i32))
}

pub fn info_get_nkeys(info: Handle<Info>, count: Out<i64>) -> Result<()> {
    Info::with(info, |info| count.set(info.key_count() as i64))
}

pub fn info_get_nthkey(info: Handle<Info>, n: i32, key: OutString) -> Result<()> {
    Info::with(info, |info| Ok(key.set(info.nth_key(n)?))).map(drop)
}

fn look_up(
    info: Handle<Info>,
    key: &CStr,
    flag: Out<bool>,
    found: impl FnOnce(&[u8]) -> Result<()>,
) -> Result<()> {
    Info::with(info, |info| {
        let value = info.get(Info::check_key(key.to_bytes())?);
        flag.set(value.is_some()).and(value.map_or(Ok(()), found))
    })
}
