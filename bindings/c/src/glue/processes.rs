//! Dynamic processes.

use std::ffi::{OsStr, OsString};
use std::os::fd::BorrowedFd;
use std::os::unix::ffi::OsStrExt;

use super::prelude::*;

/// A list of strings that a null pointer ends.
type Strings = *mut *mut c_char;

pub unsafe fn comm_spawn(
    rt: &Runtime,
    command: *const c_char,
    argv: Strings,
    maxprocs: i32,
    info: Handle<Info>,
    root: i32,
    comm: &Comm,
    intercomm: NewComm,
    errcodes: OutArrayStart<i32>,
) -> Result<()> {
    let programs = || Ok(vec![program(command, argv, maxprocs, info)?]);
    report(rt.dynamic.spawn(comm, root, programs)?, intercomm, errcodes)
}

pub unsafe fn comm_spawn_multiple(
    rt: &Runtime,
    count: i32,
    commands: Strings,
    argvs: *mut Strings,
    maxprocs: ArrayStart<i32>,
    infos: ArrayStart<Handle<Info>>,
    root: i32,
    comm: &Comm,
    intercomm: NewComm,
    errcodes: OutArrayStart<i32>,
) -> Result<()> {
    let programs = || {
        let commands: &[*mut c_char] =
            Arg::from_c(Counted(commands.cast_const(), count.into(), ErrorClass::Arg), "array_of_commands")?;
        let (maxprocs, infos) = (maxprocs.read(commands.len())?, infos.read(commands.len())?);
        let argv = |index| if argvs.is_null() { std::ptr::null_mut() } else { *argvs.add(index) };
        (0..commands.len())
            .map(|index| program(commands[index], argv(index), maxprocs[index], infos[index]))
            .collect()
    };
    report(rt.dynamic.spawn(comm, root, programs)?, intercomm, errcodes)
}

pub fn comm_get_parent(rt: &Runtime, parent: NewComm) -> Result<()> {
    parent.set(rt.comms.parent()?)
}

pub fn open_port(rt: &Runtime, info: &Info, name: OutString) -> Result<()> {
    name.set(rt.dynamic.open_port(info)?);
    Ok(())
}

pub fn close_port(rt: &Runtime, name: &CStr) -> Result<()> {
    rt.dynamic.close_port(&name.to_string_lossy())
}

pub unsafe fn comm_accept(
    rt: &Runtime,
    name: *const c_char,
    info: Handle<Info>,
    root: i32,
    comm: &Comm,
    newcomm: NewComm,
) -> Result<()> {
    newcomm.set(rt.dynamic.accept(comm, root, || port(name, info))?)
}

pub unsafe fn comm_connect(
    rt: &Runtime,
    name: *const c_char,
    info: Handle<Info>,
    root: i32,
    comm: &Comm,
    newcomm: NewComm,
) -> Result<()> {
    newcomm.set(rt.dynamic.connect(comm, root, || port(name, info))?)
}

pub unsafe fn comm_join(rt: &Runtime, fd: i32, intercomm: NewComm) -> Result<()> {
    if fd < 0 {
        return Err(Error::new(ErrorClass::Arg, format_args!("{fd} is not a descriptor")));
    }
    intercomm.set(rt.dynamic.join(BorrowedFd::borrow_raw(fd))?)
}

pub fn comm_disconnect(rt: &Runtime, comm: InOut<Handle<Comm>>) -> Result<()> {
    comm.free(|comm| rt.comms.disconnect(comm))
}

pub fn publish_name(rt: &Runtime, service: &CStr, _: &Info, port: &CStr) -> Result<()> {
    rt.dynamic.publish_name(service.to_bytes(), port.to_bytes())
}

pub fn unpublish_name(rt: &Runtime, service: &CStr, _: &Info, port: &CStr) -> Result<()> {
    rt.dynamic.unpublish_name(service.to_bytes(), port.to_bytes())
}

pub fn lookup_name(rt: &Runtime, service: &CStr, _: &Info, port: OutString) -> Result<()> {
    port.set(rt.dynamic.lookup_name(service.to_bytes())?);
    Ok(())
}

unsafe fn program(
    command: *const c_char,
    argv: Strings,
    maxprocs: i32,
    info: Handle<Info>,
) -> Result<Program> {
    let word = |text: &CStr| -> OsString { OsStr::from_bytes(text.to_bytes()).into() };
    let pointers =
        (0..).map_while(|index| (!argv.is_null()).then(|| *argv.add(index))).take_while(|it| !it.is_null());
    Ok(Program {
        command: word(Arg::from_c(command, "command")?),
        arguments: pointers.map(|pointer| word(CStr::from_ptr(pointer))).collect(),
        maxprocs,
        info: Info::hints(info)?,
    })
}

unsafe fn report(spawned: Spawned, intercomm: NewComm, errcodes: OutArrayStart<i32>) -> Result<()> {
    if errcodes.address() != constants::ERRCODES_IGNORE {
        errcodes.with_len(spawned.asked())?.set(spawned.codes())?;
        crate::layer::CODE_COUNT.set(spawned.asked());
    }
    intercomm.set(spawned.comm?)
}

unsafe fn port(name: *const c_char, info: Handle<Info>) -> Result<(String, Info)> {
    Ok((<&CStr>::from_c(name, "port_name")?.to_string_lossy().into(), Info::hints(info)?))
}
