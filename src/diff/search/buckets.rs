//! Holding the two sides' checksums against each other.

use hashbrown::{HashMap, HashSet};

use crate::connect::Bucket;
use crate::model::{Side, Sides};

/// One level of buckets, from both sides.
#[derive(Default)]
pub(crate) struct Buckets {
    sums: HashMap<i128, Sides<(u64, i128)>>,
    /// These are dirty whatever their sums.
    pub doubted: HashSet<i128>,
}

/// A bucket whose sides disagree.
pub(crate) struct Dirty {
    pub id: i128,
    pub rows: u64,
    /// Only one side has rows here, so there is nothing to rule out.
    pub one_sided: bool,
}

impl From<Sides<Vec<Bucket>>> for Buckets {
    fn from(Sides { source, target }: Sides<Vec<Bucket>>) -> Self {
        let mut level = Self::default();
        level.add(Side::Source, source);
        level.add(Side::Target, target);
        level
    }
}

impl Buckets {
    /// Sums add, so a bucket may come in any number of parts.
    pub(crate) fn add(&mut self, side: Side, buckets: Vec<Bucket>) {
        for bucket in buckets {
            let (rows, checksum) = &mut self.sums.entry(bucket.id).or_default()[side];
            *rows += bucket.rows;
            *checksum = checksum.wrapping_add(bucket.checksum);
        }
    }

    /// The rows in buckets that agree, and the other buckets in order.
    pub(crate) fn split(self) -> (u64, Vec<Dirty>) {
        let (mut clean, mut dirty) = (0, Vec::new());
        for (id, Sides { source, target }) in self.sums {
            if source == target && !self.doubted.contains(&id) {
                clean += source.0;
            } else {
                dirty.push(Dirty {
                    id,
                    rows: source.0.max(target.0),
                    one_sided: source.0.min(target.0) == 0,
                });
            }
        }
        dirty.sort_unstable_by_key(|bucket| bucket.id);
        (clean, dirty)
    }
}
