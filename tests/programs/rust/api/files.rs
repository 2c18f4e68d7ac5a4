//! Files, in the working folder.

use ferry_mpi::{Access, Comm, ErrorClass, Result};

use crate::class;

pub fn run(comm: &Comm) -> Result<()> {
    let (me, size) = (comm.rank(), comm.size());
    assert_eq!(class(comm.open("numbers", Access::Read)), ErrorClass::NoSuchFile);
    let mut file = comm.open("numbers", Access::CreateNew)?;
    file.write_ordered(&me)?;
    file.set_view(8 * (size + me) as u64, 8, 8 * size)?;
    file.write_at_all(0, &[size + me, 2 * size + me])?;
    file.iwrite_at(16, 3 * size + me)?.wait()?;
    file.write_at(24, &(4 * size + me))?;
    file.sync()?;
    let mut own = [0; 2];
    file.read_at_all(16, &mut own)?;
    assert_eq!(own, [3 * size + me, 4 * size + me]);
    file.close()?;

    let file = comm.open("numbers", Access::Read)?;
    let (all, status) = file.iread_at(0, vec![0usize; 6 * size])?.wait()?;
    assert_eq!((file.size()?, status.count::<usize>()), (40 * size as u64, Some(5 * size)));
    assert_eq!(all[..5 * size], Vec::from_iter(0..5 * size));
    assert_eq!(file.read_at(1 << 20, &mut own)?.count::<u8>(), Some(0));
    assert!(file.write_at(0, &0).is_err() && file.read_at(u64::MAX, &mut own).is_err());
    drop(file);
    let file = comm.open("numbers", Access::Update)?;
    file.set_size(3)?;
    assert_eq!(file.size()?, 3);
    Ok(())
}
