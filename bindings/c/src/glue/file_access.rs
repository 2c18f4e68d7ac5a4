//! Reading and writing files. Each function also serves the nonblocking form, and the start of the split one.

use ferry_runtime::Direction::{Read, Write};
use ferry_runtime::FilePosition::{At, Individual, Shared};

use super::prelude::*;

type FileHandle = Handle<File>;

#[doc(alias("MPI_File_iread"))]
pub unsafe fn file_read(rt: &Runtime, file: FileHandle, data: Data, end: Completion) -> Result<()> {
    access(rt, file, alone(Read, Individual, data), end)
}

#[doc(alias("MPI_File_iread_at"))]
pub unsafe fn file_read_at(
    rt: &Runtime,
    file: FileHandle,
    offset: i64,
    data: Data,
    end: Completion,
) -> Result<()> {
    access(rt, file, alone(Read, At(offset), data), end)
}

#[doc(alias("MPI_File_iread_shared"))]
pub unsafe fn file_read_shared(rt: &Runtime, file: FileHandle, data: Data, end: Completion) -> Result<()> {
    access(rt, file, alone(Read, Shared, data), end)
}

#[doc(alias("MPI_File_iread_all", "MPI_File_read_all_begin"))]
pub unsafe fn file_read_all(rt: &Runtime, file: FileHandle, data: Data, end: Completion) -> Result<()> {
    access(rt, file, together(Read, Individual, data), end)
}

pub fn file_read_all_end(file: &File, _: *mut u8, status: OutStatus) -> Result<()> {
    file.end_access(Read, Individual, status)
}

#[doc(alias("MPI_File_iread_at_all", "MPI_File_read_at_all_begin"))]
pub unsafe fn file_read_at_all(
    rt: &Runtime,
    file: FileHandle,
    offset: i64,
    data: Data,
    end: Completion,
) -> Result<()> {
    access(rt, file, together(Read, At(offset), data), end)
}

pub fn file_read_at_all_end(file: &File, _: *mut u8, status: OutStatus) -> Result<()> {
    file.end_access(Read, At(0), status)
}

#[doc(alias("MPI_File_read_ordered_begin"))]
pub unsafe fn file_read_ordered(rt: &Runtime, file: FileHandle, data: Data, end: Completion) -> Result<()> {
    access(rt, file, together(Read, Shared, data), end)
}

pub fn file_read_ordered_end(file: &File, _: *mut u8, status: OutStatus) -> Result<()> {
    file.end_access(Read, Shared, status)
}

#[doc(alias("MPI_File_iwrite"))]
pub unsafe fn file_write(rt: &Runtime, file: FileHandle, data: Data, end: Completion) -> Result<()> {
    access(rt, file, alone(Write, Individual, data), end)
}

#[doc(alias("MPI_File_iwrite_at"))]
pub unsafe fn file_write_at(
    rt: &Runtime,
    file: FileHandle,
    offset: i64,
    data: Data,
    end: Completion,
) -> Result<()> {
    access(rt, file, alone(Write, At(offset), data), end)
}

#[doc(alias("MPI_File_iwrite_shared"))]
pub unsafe fn file_write_shared(rt: &Runtime, file: FileHandle, data: Data, end: Completion) -> Result<()> {
    access(rt, file, alone(Write, Shared, data), end)
}

#[doc(alias("MPI_File_iwrite_all", "MPI_File_write_all_begin"))]
pub unsafe fn file_write_all(rt: &Runtime, file: FileHandle, data: Data, end: Completion) -> Result<()> {
    access(rt, file, together(Write, Individual, data), end)
}

pub fn file_write_all_end(file: &File, _: *mut u8, status: OutStatus) -> Result<()> {
    file.end_access(Write, Individual, status)
}

#[doc(alias("MPI_File_iwrite_at_all", "MPI_File_write_at_all_begin"))]
pub unsafe fn file_write_at_all(
    rt: &Runtime,
    file: FileHandle,
    offset: i64,
    data: Data,
    end: Completion,
) -> Result<()> {
    access(rt, file, together(Write, At(offset), data), end)
}

pub fn file_write_at_all_end(file: &File, _: *mut u8, status: OutStatus) -> Result<()> {
    file.end_access(Write, At(0), status)
}

#[doc(alias("MPI_File_write_ordered_begin"))]
pub unsafe fn file_write_ordered(rt: &Runtime, file: FileHandle, data: Data, end: Completion) -> Result<()> {
    access(rt, file, together(Write, Shared, data), end)
}

pub fn file_write_ordered_end(file: &File, _: *mut u8, status: OutStatus) -> Result<()> {
    file.end_access(Write, Shared, status)
}

unsafe fn access(rt: &Runtime, file: FileHandle, access: FileAccess, end: Completion) -> Result<()> {
    match end {
        Completion::Status(status) => rt.files.access(file, access, status),
        Completion::Request(request) => request.set(rt.files.get(file)?.start_access(access)?),
        _ => rt.files.get(file)?.begin_access(access),
    }
}

fn alone(direction: Direction, position: FilePosition, data: Data) -> FileAccess {
    FileAccess { direction, position, collective: false, data }
}

fn together(direction: Direction, position: FilePosition, data: Data) -> FileAccess {
    FileAccess { direction, position, collective: true, data }
}
