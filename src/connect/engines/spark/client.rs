//! A session on a Spark Connect server: SQL goes in, and Arrow batches come out.

use std::sync::Arc;

use arrow::array::RecordBatch;
use uuid::Uuid;

use super::answer::{Answer, concatenated};
use super::link::{Link, method};
use super::{DataSource, Server, messages, quote};
use crate::connect::sql::unreadable;
use crate::model::Result;

/// What would otherwise change the meaning of a query from one cluster to the next.
const PINNED: [(&str, &str); 15] = [
    ("spark.sql.session.timeZone", "UTC"),
    ("spark.sql.ansi.enabled", "true"),
    ("spark.sql.ansi.enforceReservedKeywords", "false"),
    ("spark.sql.ansi.doubleQuotedIdentifiers", "true"),
    ("spark.sql.caseSensitive", "true"),
    ("spark.sql.groupByOrdinal", "true"),
    ("spark.sql.timestampType", "TIMESTAMP_LTZ"),
    ("spark.sql.parser.escapedStringLiterals", "false"),
    ("spark.sql.parser.quotedRegexColumnNames", "false"),
    // `${name}` would be replaced even inside a literal.
    ("spark.sql.variable.substitute", "false"),
    // `DESCRIBE` would cut a struct's type short.
    ("spark.sql.debug.maxToStringFields", "2147483647"),
    ("spark.sql.files.ignoreCorruptFiles", "false"),
    ("spark.sql.files.ignoreMissingFiles", "false"),
    ("spark.sql.legacy.keepCommandOutputSchema", "false"),
    ("spark.sql.legacy.castComplexTypesToString.enabled", "false"),
];

/// A session of its own. Dropping it ends its queries and releases it.
pub(crate) struct Client {
    link: Arc<Link>,
    /// A restarted server would silently open another session, without the pinned settings.
    server_session: Option<String>,
    is_released: bool,
}

impl Client {
    pub(crate) async fn connect(server: &Server, settings: &[(&str, &str)]) -> Result<Self> {
        let link = Arc::new(Link::open(server).await?);
        // Of two values for a key, the later stands.
        let pairs = PINNED.iter().chain(settings);
        let pairs = Vec::from_iter(pairs.map(|&(key, value)| messages::Pair {
            key: key.to_owned(),
            value: value.to_owned(),
        }));
        let configure = messages::Configure {
            session: link.session.clone(),
            user: link.user.clone(),
            operation: messages::ConfigureOperation {
                set: messages::KeyValues { pairs },
            },
            client: server.client.clone(),
        };
        let configured: messages::Configured = link.call(method!("Config"), configure).await?;
        let client = Self {
            link,
            server_session: configured.server_session,
            is_released: false,
        };
        for (statement, name) in [("SET CATALOG", &server.catalog), ("USE", &server.schema)] {
            if let Some(name) = name {
                client.all(&format!("{statement} {}", quote(name))).await?;
            }
        }
        Ok(client)
    }

    pub(crate) async fn query(&self, sql: &str) -> Result<Answer> {
        let query = sql.to_owned();
        let root = Some(messages::Relation {
            sql: Some(messages::Sql { query }),
            read: None,
        });
        self.execute(messages::Plan {
            root,
            command: None,
        })
        .await
    }

    /// Gives files a name for as long as the session lasts.
    pub(crate) async fn create_view(&self, name: &str, source: DataSource) -> Result<()> {
        let create_view = messages::CreateView {
            input: messages::Relation {
                read: Some(messages::Read { source }),
                sql: None,
            },
            name: name.to_owned(),
        };
        let command = Some(messages::Command { create_view });
        let mut answer = self
            .execute(messages::Plan {
                root: None,
                command,
            })
            .await?;
        while answer.next().await?.is_some() {}
        Ok(())
    }

    async fn execute(&self, plan: messages::Plan) -> Result<Answer> {
        let (link, operation) = (Arc::clone(&self.link), Uuid::new_v4().to_string());
        let execute = messages::Execute {
            session: link.session.clone(),
            user: link.user.clone(),
            plan,
            client: link.server.client.clone(),
            option: messages::RequestOption {
                reattach: messages::ReattachOptions { reattachable: true },
            },
            operation: operation.clone(),
            server_session: self.server_session.clone(),
        };
        let responses = link.stream(method!("ExecutePlan"), execute).await?;
        Ok(Answer::new(link, operation, responses))
    }

    /// A small result in one batch.
    pub(crate) async fn all(&self, sql: &str) -> Result<RecordBatch> {
        let (mut answer, mut batches) = (self.query(sql).await?, Vec::new());
        while let Some(batch) = answer.next().await? {
            batches.push(batch);
        }
        let schema = batches.first().map(RecordBatch::schema);
        concatenated(&schema.ok_or_else(|| unreadable("a table"))?, &batches)
    }

    /// Ends the queries that are running.
    pub(crate) async fn interrupt(&self) {
        self.link.interrupt().await;
    }

    pub(crate) async fn release(mut self) {
        self.is_released = true;
        self.link.release().await;
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        if let (false, Ok(runtime)) = (self.is_released, tokio::runtime::Handle::try_current()) {
            let link = Arc::clone(&self.link);
            runtime.spawn(async move {
                link.interrupt().await;
                link.release().await;
            });
        }
    }
}
