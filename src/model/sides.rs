//! The two sides of a comparison.

use std::fmt;
use std::ops::{Index, IndexMut};

use serde::{Deserialize, Serialize};

/// One side of a comparison.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Side {
    Source,
    Target,
}

impl Side {
    pub(crate) const BOTH: [Self; 2] = [Self::Source, Self::Target];

    pub(crate) fn other(self) -> Self {
        match self {
            Self::Source => Self::Target,
            Self::Target => Self::Source,
        }
    }
}

impl fmt::Display for Side {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Source => "source",
            Self::Target => "target",
        })
    }
}

/// One value for each side.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Sides<T> {
    pub source: T,
    pub target: T,
}

impl<T> Sides<T> {
    pub(crate) fn new(source: T, target: T) -> Self {
        Self { source, target }
    }

    pub(crate) fn from_fn(mut make: impl FnMut(Side) -> T) -> Self {
        Self::new(make(Side::Source), make(Side::Target))
    }

    /// Does the same work for both sides at once. The first error ends both.
    pub(crate) async fn try_join<E, F>(work: impl Fn(Side) -> F) -> Result<Self, E>
    where
        F: Future<Output = Result<T, E>>,
    {
        let (source, target) = futures::try_join!(work(Side::Source), work(Side::Target))?;
        Ok(Self::new(source, target))
    }

    pub(crate) fn map<U>(self, mut change: impl FnMut(T) -> U) -> Sides<U> {
        Sides::new(change(self.source), change(self.target))
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &T> {
        [&self.source, &self.target].into_iter()
    }
}

impl<T> Sides<Option<T>> {
    /// Both values, if both are there.
    pub(crate) fn both(self) -> Option<Sides<T>> {
        Some(Sides::new(self.source?, self.target?))
    }
}

impl<T> Index<Side> for Sides<T> {
    type Output = T;

    fn index(&self, side: Side) -> &T {
        match side {
            Side::Source => &self.source,
            Side::Target => &self.target,
        }
    }
}

impl<T> IndexMut<Side> for Sides<T> {
    fn index_mut(&mut self, side: Side) -> &mut T {
        match side {
            Side::Source => &mut self.source,
            Side::Target => &mut self.target,
        }
    }
}
