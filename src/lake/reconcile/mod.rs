//! Comparing two datasets column by column.
