//! What commands ask of the daemon that leads. The state reaches it wherever it runs, and whenever it starts.

use anyhow::Result;
use chrono::Utc;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::backend::Statement;
use super::batch::json;
use super::damage::RecordTable;
use super::{Journal, Store, new_id};

impl Journal {
    /// Returns the request's id. Ids sort as their requests were made.
    pub async fn ask(&self, request: &impl Serialize) -> Result<String> {
        let now = Utc::now();
        let id = format!("{:020}-{}", now.timestamp_micros(), new_id());
        let sql = "INSERT INTO rowdrift_requests (id, made_at, request) VALUES ($1, $2, $3)";
        let insert = Statement::new(sql).bind(&*id).bind(now).bind(json(request));
        self.run(vec![insert]).await.map(|_| id)
    }

    /// `None` until the daemon has answered.
    pub async fn answer_to<T: DeserializeOwned>(&self, id: &str) -> Result<Option<T>> {
        let sql = "SELECT answer FROM rowdrift_requests WHERE id = $1 AND answer IS NOT NULL";
        let rows = self.run(vec![Statement::new(sql).bind(id)]).await?;
        rows.first().map(|row| row.json(0)).transpose()
    }
}

impl Store {
    /// Those without an answer, oldest first, each with its id.
    pub async fn requests<T: DeserializeOwned>(&self) -> Result<impl Iterator<Item = (String, T)>> {
        let table = RecordTable {
            table: "rowdrift_requests",
            name: "id",
            record: "request",
            condition: "$1 = '' AND answer IS NULL",
            owner: "",
        };
        Ok(self.records(table, "", Ok).await?.readable.into_iter())
    }

    pub async fn answer(&self, id: &str, answer: &impl Serialize) -> Result<()> {
        let sql = "UPDATE rowdrift_requests SET answer = $2 WHERE id = $1";
        self.run(vec![Statement::new(sql).bind(id).bind(json(answer))])
            .await
            .map(drop)
    }
}
