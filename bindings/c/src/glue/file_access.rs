//! Reading and writing files.

use ferry_runtime::Direction::{Read, Write};
use ferry_runtime::FilePosition::{At, Individual, Shared};

use super::files::FileHandle;
use super::prelude::*;

pub unsafe fn file_read(rt: &Runtime, file: FileHandle, data: Data, status: OutStatus) -> Result<()> {
    rt.file_access(file, alone(Read, Individual, data), status)
}

pub unsafe fn file_iread(rt: &Runtime, file: FileHandle, data: Data, request: NewRequest) -> Result<()> {
    request.set(rt.start_file_access(file, alone(Read, Individual, data))?)
}

pub unsafe fn file_read_at(
    rt: &Runtime,
    file: FileHandle,
    offset: i64,
    data: Data,
    status: OutStatus,
) -> Result<()> {
    rt.file_access(file, alone(Read, At(offset), data), status)
}

pub unsafe fn file_iread_at(
    rt: &Runtime,
    file: FileHandle,
    offset: i64,
    data: Data,
    request: NewRequest,
) -> Result<()> {
    request.set(rt.start_file_access(file, alone(Read, At(offset), data))?)
}

pub unsafe fn file_read_shared(rt: &Runtime, file: FileHandle, data: Data, status: OutStatus) -> Result<()> {
    rt.file_access(file, alone(Read, Shared, data), status)
}

pub unsafe fn file_iread_shared(
    rt: &Runtime,
    file: FileHandle,
    data: Data,
    request: NewRequest,
) -> Result<()> {
    request.set(rt.start_file_access(file, alone(Read, Shared, data))?)
}

pub unsafe fn file_read_all(rt: &Runtime, file: FileHandle, data: Data, status: OutStatus) -> Result<()> {
    rt.file_access(file, together(Read, Individual, data), status)
}

pub unsafe fn file_iread_all(rt: &Runtime, file: FileHandle, data: Data, request: NewRequest) -> Result<()> {
    request.set(rt.start_file_access(file, together(Read, Individual, data))?)
}

pub unsafe fn file_read_all_begin(rt: &Runtime, file: FileHandle, data: Data) -> Result<()> {
    rt.begin_file_access(file, Read, Individual, data)
}

pub fn file_read_all_end(rt: &Runtime, file: FileHandle, _: *mut c_void, status: OutStatus) -> Result<()> {
    rt.end_file_access(file, Read, Individual, status)
}

pub unsafe fn file_read_at_all(
    rt: &Runtime,
    file: FileHandle,
    offset: i64,
    data: Data,
    status: OutStatus,
) -> Result<()> {
    rt.file_access(file, together(Read, At(offset), data), status)
}

pub unsafe fn file_iread_at_all(
    rt: &Runtime,
    file: FileHandle,
    offset: i64,
    data: Data,
    request: NewRequest,
) -> Result<()> {
    request.set(rt.start_file_access(file, together(Read, At(offset), data))?)
}

pub unsafe fn file_read_at_all_begin(rt: &Runtime, file: FileHandle, offset: i64, data: Data) -> Result<()> {
    rt.begin_file_access(file, Read, At(offset), data)
}

pub fn file_read_at_all_end(rt: &Runtime, file: FileHandle, _: *mut c_void, status: OutStatus) -> Result<()> {
    rt.end_file_access(file, Read, At(0), status)
}

pub unsafe fn file_read_ordered(rt: &Runtime, file: FileHandle, data: Data, status: OutStatus) -> Result<()> {
    rt.file_access(file, together(Read, Shared, data), status)
}

pub unsafe fn file_read_ordered_begin(rt: &Runtime, file: FileHandle, data: Data) -> Result<()> {
    rt.begin_file_access(file, Read, Shared, data)
}

pub fn file_read_ordered_end(
    rt: &Runtime,
    file: FileHandle,
    _: *mut c_void,
    status: OutStatus,
) -> Result<()> {
    rt.end_file_access(file, Read, Shared, status)
}

pub unsafe fn file_write(rt: &Runtime, file: FileHandle, data: Data, status: OutStatus) -> Result<()> {
    rt.file_access(file, alone(Write, Individual, data), status)
}

pub unsafe fn file_iwrite(rt: &Runtime, file: FileHandle, data: Data, request: NewRequest) -> Result<()> {
    request.set(rt.start_file_access(file, alone(Write, Individual, data))?)
}

pub unsafe fn file_write_at(
    rt: &Runtime,
    file: FileHandle,
    offset: i64,
    data: Data,
    status: OutStatus,
) -> Result<()> {
    rt.file_access(file, alone(Write, At(offset), data), status)
}

pub unsafe fn file_iwrite_at(
    rt: &Runtime,
    file: FileHandle,
    offset: i64,
    data: Data,
    request: NewRequest,
) -> Result<()> {
    request.set(rt.start_file_access(file, alone(Write, At(offset), data))?)
}

pub unsafe fn file_write_shared(rt: &Runtime, file: FileHandle, data: Data, status: OutStatus) -> Result<()> {
    rt.file_access(file, alone(Write, Shared, data), status)
}

pub unsafe fn file_iwrite_shared(
    rt: &Runtime,
    file: FileHandle,
    data: Data,
    request: NewRequest,
) -> Result<()> {
    request.set(rt.start_file_access(file, alone(Write, Shared, data))?)
}

pub unsafe fn file_write_all(rt: &Runtime, file: FileHandle, data: Data, status: OutStatus) -> Result<()> {
    rt.file_access(file, together(Write, Individual, data), status)
}

pub unsafe fn file_iwrite_all(rt: &Runtime, file: FileHandle, data: Data, request: NewRequest) -> Result<()> {
    request.set(rt.start_file_access(file, together(Write, Individual, data))?)
}

pub unsafe fn file_write_all_begin(rt: &Runtime, file: FileHandle, data: Data) -> Result<()> {
    rt.begin_file_access(file, Write, Individual, data)
}

pub fn file_write_all_end(rt: &Runtime, file: FileHandle, _: *const c_void, status: OutStatus) -> Result<()> {
    rt.end_file_access(file, Write, Individual, status)
}

pub unsafe fn file_write_at_all(
    rt: &Runtime,
    file: FileHandle,
    offset: i64,
    data: Data,
    status: OutStatus,
) -> Result<()> {
    rt.file_access(file, together(Write, At(offset), data), status)
}

pub unsafe fn file_iwrite_at_all(
    rt: &Runtime,
    file: FileHandle,
    offset: i64,
    data: Data,
    request: NewRequest,
) -> Result<()> {
    request.set(rt.start_file_access(file, together(Write, At(offset), data))?)
}

pub unsafe fn file_write_at_all_begin(rt: &Runtime, file: FileHandle, offset: i64, data: Data) -> Result<()> {
    rt.begin_file_access(file, Write, At(offset), data)
}

pub fn file_write_at_all_end(
    rt: &Runtime,
    file: FileHandle,
    _: *const c_void,
    status: OutStatus,
) -> Result<()> {
    rt.end_file_access(file, Write, At(0), status)
}

pub unsafe fn file_write_ordered(
    rt: &Runtime,
    file: FileHandle,
    data: Data,
    status: OutStatus,
) -> Result<()> {
    rt.file_access(file, together(Write, Shared, data), status)
}

pub unsafe fn file_write_ordered_begin(rt: &Runtime, file: FileHandle, data: Data) -> Result<()> {
    rt.begin_file_access(file, Write, Shared, data)
}

pub fn file_write_ordered_end(
    rt: &Runtime,
    file: FileHandle,
    _: *const c_void,
    status: OutStatus,
) -> Result<()> {
    rt.end_file_access(file, Write, Shared, status)
}

fn alone(direction: Direction, position: FilePosition, data: Data) -> FileAccess {
    FileAccess { direction, position, collective: false, data }
}

fn together(direction: Direction, position: FilePosition, data: Data) -> FileAccess {
    FileAccess { direction, position, collective: true, data }
}
