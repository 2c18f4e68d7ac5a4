//! Reading, writing and converting statuses.

use super::prelude::*;

#[inline(always)]
pub fn get_count(status: &Status, datatype: &Datatype, count: Out<i64>) -> Result<()> {
    count.set_or_undefined(datatype.count_in(status))
}

pub fn test_cancelled(status: &Status, flag: Out<bool>) -> Result<()> {
    flag.set(status.is_cancelled())
}

pub fn status_set_cancelled(status: &mut Status, flag: bool) -> Result<()> {
    status.set_cancelled(flag);
    Ok(())
}

pub fn status_get_source(status: &Status, source: Out<i32>) -> Result<()> {
    source.set(status.source)
}

pub fn status_set_source(status: &mut Status, source: i32) -> Result<()> {
    status.source = source;
    Ok(())
}

pub fn status_get_tag(status: &Status, tag: Out<i32>) -> Result<()> {
    tag.set(status.tag)
}

pub fn status_set_tag(status: &mut Status, tag: i32) -> Result<()> {
    status.tag = tag;
    Ok(())
}

pub fn status_get_error(status: &Status, error: Out<i32>) -> Result<()> {
    error.set(status.error)
}

pub fn status_set_error(status: &mut Status, error: i32) -> Result<()> {
    status.error = error;
    Ok(())
}

/// The statuses of C and of both Fortran bindings have one layout, so each conversion is this copy.
#[doc(alias("MPI_Status_c2f08", "MPI_Status_f2c"))]
#[doc(alias("MPI_Status_f2f08", "MPI_Status_f082c", "MPI_Status_f082f"))]
pub fn status_c2f(from: &Status, to: &mut Status) -> Result<()> {
    *to = *from;
    Ok(())
}
