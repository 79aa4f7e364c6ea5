//! The demo's databases: a shop that takes orders, and a copier that follows it into a warehouse.

use std::collections::VecDeque;
use std::path::Path;
use std::time::{Duration, Instant};

use sqlx::sqlite::{SqliteConnectOptions, SqliteSynchronous};
use sqlx::{ConnectOptions, Result, SqliteConnection};

const LAG: Duration = Duration::from_secs(1);

/// 10,000 orders, one for each hour up to now.
const SET_UP: &str = "
    PRAGMA main.journal_mode = WAL;
    PRAGMA warehouse.journal_mode = WAL;
    PRAGMA warehouse.synchronous = OFF;
    CREATE TABLE main.orders (id INTEGER PRIMARY KEY, status TEXT, amount REAL, updated_at TIMESTAMP);
    CREATE TABLE warehouse.orders (id INTEGER PRIMARY KEY, status TEXT, amount REAL, updated_at TIMESTAMP);
    CREATE INDEX main.orders_by_update ON orders (updated_at);
    CREATE INDEX warehouse.orders_by_update ON orders (updated_at);
    WITH RECURSIVE ids (id) AS (SELECT 1 UNION ALL SELECT id + 1 FROM ids WHERE id < 10000)
    INSERT INTO main.orders
        SELECT id, 'shipped', (id * 37 % 20000) / 100.0, datetime('now', (id - 10001) || ' hours') FROM ids;
    INSERT INTO warehouse.orders SELECT * FROM main.orders;";

/// Tables that stand still, so that the pages have more than one pair to show.
const SET_UP_OTHERS: &str = "
    CREATE TABLE main.customers (id INTEGER PRIMARY KEY, email TEXT);
    CREATE TABLE warehouse.customers (id INTEGER PRIMARY KEY, email TEXT);
    INSERT INTO main.customers SELECT id, 'customer' || id || '@example.com' FROM main.orders WHERE id <= 800;
    INSERT INTO warehouse.customers SELECT id, iif(id % 300, email, upper(email)) FROM main.customers;
    CREATE TABLE main.products (id INTEGER PRIMARY KEY, price REAL);
    CREATE TABLE warehouse.raw_products (id INTEGER PRIMARY KEY, price REAL);
    CREATE TABLE warehouse.products (id INTEGER PRIMARY KEY, price REAL);
    INSERT INTO main.products SELECT id, amount FROM main.orders WHERE id <= 250;
    INSERT INTO warehouse.raw_products SELECT * FROM main.products;
    INSERT INTO warehouse.products SELECT * FROM main.products;";

const NEW_ORDER: &str = "INSERT INTO main.orders (status, amount, updated_at)
    VALUES ('paid', $1 / 100.0, strftime('%Y-%m-%d %H:%M:%f', 'now')) RETURNING id";

const COPY: &str = "INSERT OR REPLACE INTO warehouse.orders
    SELECT id, status, iif($2, CAST(amount AS INTEGER), amount), updated_at FROM main.orders WHERE id = $1";

const REPAIR: &str = "
    DELETE FROM warehouse.orders WHERE id NOT IN (SELECT id FROM main.orders);
    INSERT OR REPLACE INTO warehouse.orders SELECT * FROM main.orders EXCEPT SELECT * FROM warehouse.orders;";

pub(super) struct Shop {
    connection: SqliteConnection,
    /// The orders that the copier has yet to copy, with the time of their writing.
    backlog: VecDeque<(Instant, i64)>,
    pub copier_drops_cents: bool,
}

impl Shop {
    pub async fn open(folder: &Path) -> Result<Self> {
        let options = SqliteConnectOptions::new()
            .filename(folder.join("shop.db"))
            .create_if_missing(true);
        let mut connection = options
            .synchronous(SqliteSynchronous::Off)
            .connect()
            .await?;
        let warehouse = folder.join("warehouse.db");
        sqlx::query("ATTACH $1 AS warehouse")
            .bind(warehouse.to_string_lossy())
            .execute(&mut connection)
            .await?;
        for script in [SET_UP, SET_UP_OTHERS] {
            sqlx::raw_sql(script).execute(&mut connection).await?;
        }
        Ok(Self {
            connection,
            backlog: VecDeque::new(),
            copier_drops_cents: false,
        })
    }

    /// Takes one order, and lets the copier catch up to within its lag.
    pub async fn trade(&mut self) -> Result<()> {
        let cents = fastrand::i64(5..200) * 100 + fastrand::i64(1..100);
        let id = sqlx::query_scalar(NEW_ORDER)
            .bind(cents)
            .fetch_all(&mut self.connection)
            .await?;
        self.backlog
            .extend(id.into_iter().map(|id: i64| (Instant::now(), id)));
        while let Some((_, id)) = self
            .backlog
            .pop_front_if(|(written, _)| written.elapsed() >= LAG)
        {
            sqlx::query(COPY)
                .bind(id)
                .bind(self.copier_drops_cents)
                .execute(&mut self.connection)
                .await?;
        }
        Ok(())
    }

    /// A copier that goes by `updated_at` cannot see this.
    pub async fn delete_old_order(&mut self) -> Result<()> {
        let sql = "DELETE FROM main.orders WHERE id = (SELECT min(id) FROM main.orders)";
        sqlx::query(sql)
            .execute(&mut self.connection)
            .await
            .map(drop)
    }

    pub async fn repair(&mut self) -> Result<()> {
        sqlx::raw_sql(REPAIR)
            .execute(&mut self.connection)
            .await
            .map(drop)
    }
}
