//! All that a database holds.

/// One entry of [`super::Connector::tables`].
#[derive(Clone, Debug, Default)]
pub(crate) struct TableName {
    /// Empty in an engine that has none.
    pub schema: String,
    pub name: String,
    /// The name alone means this one.
    pub visible: bool,
    /// The text of a [`super::Relation::Listed`] that means it.
    pub written: String,
    pub kind: TableKind,
    /// For a partition, the schema and name of the table that shows its rows.
    pub part_of: Option<[String; 2]>,
    /// A guess, by which large tables are started first. Zero if there is none.
    pub rows: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum TableKind {
    #[default]
    Table,
    /// Its rows come from other tables. It may be materialized, or a foreign table.
    View,
    /// A file in a folder of tables, in a format that cannot be read.
    OtherFile,
    /// One that is not `is_free` belongs to a column, and is judged by that column's values.
    Sequence { is_free: bool },
}
