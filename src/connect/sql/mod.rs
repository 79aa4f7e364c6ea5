//! What all SQL engines share. An engine adds a [`Dialect`], a [`Session`] and a catalog.

mod connector;
mod definition;
mod edits;
mod engine;
mod errors;
mod lookup;
mod masked;
mod pool;
mod proof;
mod resolve;
mod statements;
mod stored;
mod work;

pub(super) use connector::SqlConnector;
pub(crate) use definition::Definition;
pub(crate) use edits::{Edits, Rows};
pub(super) use engine::{
    Asker, Clauses, Dialect, Listed, Operand, Planned, Session, SqlEngine, TextRow, Texts, Trace,
};
pub(super) use errors::{hidden_rows, locked, translate, unreadable};
pub(super) use pool::LOCK_WAIT;
pub(super) use proof::KNOWN_KEYS;
pub(super) use stored::{KeyForm, Stored};
