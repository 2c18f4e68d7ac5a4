//! Each marked line touches a buffer in flight, and must be refused with that error.

use ferry_mpi::{Comm, PartitionedRecv, PartitionedSend, Result, Window};

pub fn send_and_receive_one_buffer(world: &Comm, mut buffer: Vec<f64>) -> Result<()> {
    world.sendrecv(&buffer, 1, &mut buffer, 1, 0)?; // E0502
    world.scope(|scope| {
        scope.send(&buffer, 1, 0)?;
        scope.recv(&mut buffer, 1, 0)?; // E0502
        Ok(())
    })?;
    let send = world.isend(buffer, 1, 0)?;
    world.irecv(buffer, 1, 0)?.wait()?; // E0382
    send.wait().map(drop)
}

pub fn read_early(world: &Comm, mut buffer: Vec<f64>) -> Result<()> {
    world.scope(|scope| {
        scope.recv(&mut buffer, 1, 0)?;
        Ok(buffer[0]) // E0502
    })?;
    let receive = world.irecv(buffer, 1, 0)?;
    println!("{}", buffer[0]); // E0382
    receive.wait().map(drop)
}

pub fn free_in_flight(world: &Comm, lent: Vec<f64>, given: Vec<f64>) -> Result<()> {
    world.scope(|scope| {
        let local = vec![1.0];
        scope.send(&local, 1, 0).map(drop) // E0597
    })?;
    world.scope(|scope| {
        scope.send(&lent, 1, 0)?; // E0597
        drop(lent); // E0505
        Ok(())
    })?;
    let send = world.isend(given, 1, 0)?;
    drop(given); // E0382
    send.wait().map(drop)
}

pub fn leak_a_request_that_borrows(world: &Comm) -> Result<()> {
    let mut buffer = [0.0; 4];
    std::mem::forget(world.irecv(&mut buffer[..], 1, 0)?); // E0597
    Ok(())
}

pub fn read_before_the_epoch_ends(window: &mut Window<f64>, mut value: [f64; 1]) -> Result<f64> {
    window.fence(|epoch| {
        epoch.get(&mut value, 1, 0)?;
        Ok(value[0]) // E0503
    })
}

pub fn change_a_ready_partition(send: &mut PartitionedSend<f64>) -> Result<()> {
    send.round(|mut partitions| {
        let mut first = partitions.remove(0);
        first.ready().unwrap();
        first[0] = 1.0; // E0382
    })
}

pub fn keep_the_last_round(receive: &mut PartitionedRecv<f64>) -> Result<f64> {
    let last = receive.round(|_| Ok(()))?;
    receive.round(|_| Ok(()))?; // E0499
    Ok(last[0])
}
