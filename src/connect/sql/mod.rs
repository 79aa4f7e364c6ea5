//! What all SQL engines share. An engine adds an [`SqlEngine`], a [`Session`] and a [`Dialect`].

mod connector;
mod definition;
mod dialect;
mod edits;
mod engine;
mod errors;
mod log;
mod lookup;
mod masked;
mod pool;
mod probe;
mod proof;
mod resolve;
mod rewrite;
mod same_key;
mod session;
mod statements;
mod stored;
mod structure;
mod window;
mod work;

pub(crate) use connector::SqlConnector;
pub(crate) use definition::Definition;
pub(super) use dialect::{Clauses, Dialect, Operand};
pub(crate) use edits::{Edits, Rows};
pub(super) use engine::{Asker, Listed, Planned, SqlEngine};
pub(super) use errors::{hidden_rows, locked, translate, unreadable, unreadable_cell};
pub(super) use pool::LOCK_WAIT;
pub(super) use probe::Idling;
pub(crate) use probe::{Grade, Trial};
pub(super) use proof::{KNOWN_KEYS, is_refusal};
pub(super) use rewrite::Functions;
pub(super) use session::{Link, STOPPED, Session, TextRow, Texts, Trace, soon};
pub(super) use statements::list;
pub(super) use stored::{KeyForm, Stored};
