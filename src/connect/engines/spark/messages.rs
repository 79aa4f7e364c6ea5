//! The part of Spark Connect's protocol that SQL and views of files take, with its tags.

use std::collections::BTreeMap;

use bytes::Bytes;
use prost::Message;

#[derive(Clone, Message)]
pub(super) struct User {
    #[prost(string, tag = "1")]
    pub id: String,
}

#[derive(Message)]
pub(super) struct Configure {
    #[prost(string, tag = "1")]
    pub session: String,
    #[prost(message, required, tag = "2")]
    pub user: User,
    #[prost(message, required, tag = "3")]
    pub operation: ConfigureOperation,
    #[prost(string, tag = "4")]
    pub client: String,
}

#[derive(Message)]
pub(super) struct ConfigureOperation {
    #[prost(message, required, tag = "1")]
    pub set: KeyValues,
}

#[derive(Message)]
pub(super) struct KeyValues {
    #[prost(message, repeated, tag = "1")]
    pub pairs: Vec<Pair>,
}

#[derive(Message)]
pub(super) struct Pair {
    #[prost(string, tag = "1")]
    pub key: String,
    #[prost(string, required, tag = "2")]
    pub value: String,
}

#[derive(Message)]
pub(super) struct Configured {
    #[prost(string, optional, tag = "4")]
    pub server_session: Option<String>,
}

#[derive(Message)]
pub(super) struct Execute {
    #[prost(string, tag = "1")]
    pub session: String,
    #[prost(message, required, tag = "2")]
    pub user: User,
    #[prost(message, required, tag = "3")]
    pub plan: Plan,
    #[prost(string, tag = "4")]
    pub client: String,
    #[prost(message, required, tag = "5")]
    pub option: RequestOption,
    #[prost(string, tag = "6")]
    pub operation: String,
    #[prost(string, optional, tag = "8")]
    pub server_session: Option<String>,
}

#[derive(Message)]
pub(super) struct Plan {
    #[prost(message, optional, tag = "1")]
    pub root: Option<Relation>,
    #[prost(message, optional, tag = "2")]
    pub command: Option<Command>,
}

#[derive(Message)]
pub(super) struct Command {
    #[prost(message, required, tag = "3")]
    pub create_view: CreateView,
}

#[derive(Message)]
pub(super) struct CreateView {
    #[prost(message, required, tag = "1")]
    pub input: Relation,
    #[prost(string, tag = "2")]
    pub name: String,
}

#[derive(Message)]
pub(super) struct Relation {
    #[prost(message, optional, tag = "2")]
    pub read: Option<Read>,
    #[prost(message, optional, tag = "10")]
    pub sql: Option<Sql>,
}

#[derive(Message)]
pub(super) struct Read {
    #[prost(message, required, tag = "2")]
    pub source: DataSource,
}

/// Files, and how to read them.
#[derive(Clone, Message)]
pub(crate) struct DataSource {
    #[prost(string, tag = "1")]
    pub format: String,
    /// Names and types, as in `CREATE TABLE`.
    #[prost(string, tag = "2")]
    pub schema: String,
    #[prost(btree_map = "string, string", tag = "3")]
    pub options: BTreeMap<String, String>,
    /// Hadoop's globs.
    #[prost(string, repeated, tag = "4")]
    pub paths: Vec<String>,
}

#[derive(Message)]
pub(super) struct Sql {
    #[prost(string, tag = "1")]
    pub query: String,
}

#[derive(Message)]
pub(super) struct RequestOption {
    #[prost(message, required, tag = "1")]
    pub reattach: ReattachOptions,
}

#[derive(Message)]
pub(super) struct ReattachOptions {
    #[prost(bool, tag = "1")]
    pub reattachable: bool,
}

#[derive(Message)]
pub(super) struct Response {
    #[prost(message, optional, tag = "2")]
    pub batch: Option<ArrowBatch>,
    #[prost(string, tag = "13")]
    pub id: String,
    #[prost(message, optional, tag = "14")]
    pub complete: Option<()>,
}

#[derive(Message)]
pub(super) struct ArrowBatch {
    #[prost(int64, tag = "1")]
    pub rows: i64,
    #[prost(bytes = "bytes", tag = "2")]
    pub data: Bytes,
    #[prost(int64, optional, tag = "3")]
    pub start: Option<i64>,
}

#[derive(Message)]
pub(super) struct Reattach {
    #[prost(string, tag = "1")]
    pub session: String,
    #[prost(message, required, tag = "2")]
    pub user: User,
    #[prost(string, tag = "3")]
    pub operation: String,
    #[prost(string, optional, tag = "5")]
    pub last_response: Option<String>,
}

#[derive(Message)]
pub(super) struct ReleaseExecute {
    #[prost(string, tag = "1")]
    pub session: String,
    #[prost(message, required, tag = "2")]
    pub user: User,
    #[prost(string, tag = "3")]
    pub operation: String,
    #[prost(message, optional, tag = "5")]
    pub all: Option<()>,
}

#[derive(Message)]
pub(super) struct Interrupt {
    #[prost(string, tag = "1")]
    pub session: String,
    #[prost(message, required, tag = "2")]
    pub user: User,
    #[prost(int32, tag = "4")]
    pub scope: i32,
}

impl Interrupt {
    pub(super) const WHOLE_SESSION: i32 = 1;
}

#[derive(Message)]
pub(super) struct ReleaseSession {
    #[prost(string, tag = "1")]
    pub session: String,
    #[prost(message, required, tag = "2")]
    pub user: User,
}
