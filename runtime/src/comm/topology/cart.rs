//! Cartesian grids, in row-major order.

use super::{Topology, with_topology};
use crate::comm::Comm;
use crate::constants::PROC_NULL;
use crate::error::{Result, bail};
use crate::handle::Handle;

/// A grid of processes.
pub struct Cart {
    axes: Vec<Axis>,
    size: i32,
}

/// One dimension of a grid.
#[derive(Clone, Copy, Debug)]
pub struct Axis {
    /// The number of processes along it.
    pub extent: i32,
    /// Whether its ends are joined.
    pub periodic: bool,
    /// How far apart the ranks of neighbours along it are.
    stride: i32,
}

impl Cart {
    /// A grid with these extents, each with whether it is periodic.
    pub fn new(axes: impl IntoIterator<Item = (i32, bool)>) -> Result<Self> {
        let mut axes: Vec<_> =
            axes.into_iter().map(|(extent, periodic)| Axis { extent, periodic, stride: 1 }).collect();
        let mut size = 1i32;
        for (index, axis) in axes.iter_mut().enumerate().rev() {
            axis.stride = size;
            size = match size.checked_mul(axis.extent) {
                _ if axis.extent <= 0 => {
                    bail!(Dims, "dimension {index} is {}, which is not positive", axis.extent)
                }
                Some(size) => size,
                None => bail!(Dims, "the grid has more than {} processes", i32::MAX),
            };
        }
        Ok(Self { axes, size })
    }

    /// Its dimensions.
    pub fn axes(&self) -> &[Axis] {
        &self.axes
    }

    /// The number of processes.
    pub fn size(&self) -> i32 {
        self.size
    }

    /// `MPI_Cart_coords`.
    pub fn coords(&self, rank: i32) -> Result<impl Iterator<Item = i32>> {
        if !(0..self.size).contains(&rank) {
            bail!(Rank, "there is no rank {rank} in a grid of {}", self.size);
        }
        Ok(self.axes.iter().map(move |axis| axis.coordinate(rank)))
    }

    /// `MPI_Cart_rank`, given a coordinate for each axis.
    pub fn rank(&self, coords: &[i32]) -> Result<i32> {
        let offset = |(axis, &coordinate): (&Axis, &i32)| match axis.wrap(coordinate.into()) {
            Some(coordinate) => Ok(coordinate * axis.stride),
            None => bail!(
                Arg,
                "the coordinate {coordinate} is outside a dimension of {} that is not periodic",
                axis.extent
            ),
        };
        self.axes.iter().zip(coords).map(offset).sum()
    }

    /// `MPI_Cart_shift`: the source and the destination for `rank`.
    pub fn shift(&self, rank: i32, direction: i32, distance: i32) -> Result<[i32; 2]> {
        match self.axes.get(direction as usize) {
            Some(axis) => Ok(axis.shift(rank, distance)),
            None => {
                bail!(Arg, "there is no direction {direction} in a grid of {} dimensions", self.axes.len())
            }
        }
    }

    pub(super) fn neighbors(&self, rank: i32) -> Vec<i32> {
        self.axes.iter().flat_map(|axis| axis.shift(rank, 1)).collect()
    }
}

impl Axis {
    fn coordinate(&self, rank: i32) -> i32 {
        rank / self.stride % self.extent
    }

    fn wrap(&self, coordinate: i64) -> Option<i32> {
        let wrapped = coordinate.rem_euclid(self.extent.into());
        (self.periodic || wrapped == coordinate).then_some(wrapped as i32)
    }

    fn shift(&self, rank: i32, distance: i32) -> [i32; 2] {
        let here = self.coordinate(rank);
        [-1, 1].map(|sign| {
            let there = self.wrap(i64::from(here) + sign * i64::from(distance));
            there.map_or(PROC_NULL, |there| rank + (there - here) * self.stride)
        })
    }
}

impl Comm {
    /// `MPI_Cart_create`.
    pub fn cart_create(&self, cart: Cart) -> Result<Handle<Comm>> {
        self.create_topology(cart.size, Topology::Cart(cart))
    }

    /// `MPI_Cart_sub`, given for each axis whether it remains.
    pub fn cart_sub(&self, remain: &[bool]) -> Result<Handle<Comm>> {
        let kept =
            self.cart()?.axes.iter().zip(remain).filter(|(_, remains)| **remains).map(|(axis, _)| axis);
        let part = Cart::new(kept.clone().map(|axis| (axis.extent, axis.periodic)))?;
        let origin =
            self.rank() - kept.clone().map(|axis| axis.coordinate(self.rank()) * axis.stride).sum::<i32>();
        let in_whole = |rank| {
            origin
                + kept
                    .clone()
                    .zip(&part.axes)
                    .map(|(old, new)| new.coordinate(rank) * old.stride)
                    .sum::<i32>()
        };
        let group = self.group().select((0..part.size).map(in_whole));
        with_topology(self.restrict(group)?, Topology::Cart(part))
    }
}
