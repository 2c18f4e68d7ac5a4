//! Between the bytes that a status holds and the counts that programs ask for.

use super::Datatype;
use crate::error::{Result, bail};
use crate::status::Status;

/// An amount of a stream, in both units.
type Amount = [usize; 2];
const BYTES: usize = 0;
const ELEMENTS: usize = 1;

impl Datatype {
    /// `MPI_Get_count`: how many instances were received, if that is a whole number.
    #[inline]
    pub fn count_in(&self, status: &Status) -> Option<i64> {
        match (status.bytes(), self.size() as u64) {
            (0, _) => Some(0),
            (_, 0) => None,
            (bytes, size) => (bytes % size == 0).then_some((bytes / size) as i64),
        }
    }

    /// `MPI_Get_elements`: how many basic elements were received, if that is a whole number.
    pub fn elements_in(&self, status: &Status) -> Result<Option<i64>> {
        Ok(self.convert(status.bytes(), BYTES, ELEMENTS)?.map(|elements| elements as i64))
    }

    /// `MPI_Status_set_elements`.
    pub fn set_elements(&self, status: &mut Status, count: i64) -> Result<()> {
        let Ok(elements) = u64::try_from(count) else { bail!(Count, "the count {count} is negative") };
        let Some(bytes) = self.convert(elements, ELEMENTS, BYTES)? else {
            bail!(Count, "no message of this datatype can hold {count} elements");
        };
        status.set_bytes(bytes);
        Ok(())
    }

    /// The first `amount` of the stream in the other unit, if it ends between elements and fits a count.
    fn convert(&self, amount: u64, from: usize, to: usize) -> Result<Option<u64>> {
        let one: Amount = [self.size(), self.measure.elements];
        let Some(instances) = amount.checked_div(one[from] as u64) else {
            return Ok((amount == 0).then_some(0));
        };
        let rest = self.convert_part((amount % one[from] as u64) as usize, from, to)?;
        let total = rest.and_then(|rest| instances.checked_mul(one[to] as u64)?.checked_add(rest as u64));
        Ok(total.filter(|&total| total <= i64::MAX as u64))
    }

    /// The same for less than one instance.
    fn convert_part(&self, mut left: usize, from: usize, to: usize) -> Result<Option<usize>> {
        if left == 0 {
            return Ok(Some(0));
        }
        let map = self.type_map()?;
        let mut amounts: Vec<Amount> = Vec::with_capacity(map.nodes().len());
        for node in map.nodes() {
            let inside = map.blocks(node).iter().map(|block| block.count * amounts[block.node][ELEMENTS]);
            amounts.push([node.footprint.size, inside.sum::<usize>().max(1)]);
        }
        let mut found = 0;
        let mut blocks = map.nodes().last().map_or(&[][..], |root| map.blocks(root));
        while left != 0 {
            let Some((block, later)) = blocks.split_first() else { return Ok(None) };
            let each = amounts[block.node];
            let whole = block.count.min(left / each[from]);
            (left, found) = (left - whole * each[from], found + whole * each[to]);
            blocks = if whole == block.count { later } else { map.blocks(&map.nodes()[block.node]) };
        }
        Ok(Some(found))
    }
}
