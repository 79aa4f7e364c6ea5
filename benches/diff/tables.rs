//! The benchmark's tables, each made when a section first needs it.

use anyhow::Result;

use crate::servers::Servers;

pub const ROWS: u64 = 5_000_000;

/// A table of orders with five columns.
#[derive(Clone, Copy)]
pub struct Orders {
    pub name: &'static str,
    pub rows: u64,
    /// The share of rows, scattered, whose amount is one too high.
    pub drift: f64,
    pub key: Key,
}

#[derive(Clone, Copy)]
pub enum Key {
    Integer,
    Uuid,
    Text,
    /// Tenant and number, where one tenant has nearly all rows.
    Skewed,
}

pub const SOURCE: Orders = Orders {
    name: "orders",
    rows: ROWS,
    drift: 0.0,
    key: Key::Integer,
};
pub const SAME: Orders = Orders {
    name: "orders_same",
    ..SOURCE
};
pub const DRIFTED: Orders = Orders {
    name: "orders_drift",
    drift: 0.0001,
    ..SOURCE
};

impl Orders {
    /// A multiplicative hash of the row's number decides which rows drift.
    pub fn drift_bound(&self) -> u64 {
        (self.drift * 2_f64.powi(32)).round() as u64
    }

    pub fn drifted_rows(&self) -> u64 {
        (1..=self.rows)
            .filter(|n| n * 2_654_435_761 % (1 << 32) < self.drift_bound())
            .count() as u64
    }

    pub fn in_postgres(&self, servers: &Servers) -> Result<&'static str> {
        let (columns, key) = match self.key {
            Key::Integer => ("n as id", "id"),
            Key::Uuid => ("md5(n::text)::uuid as id", "id"),
            Key::Text => ("'order-' || left(md5(n::text), 16) as id", "id"),
            Key::Skewed => (
                "(case when n % 1000 = 0 then n else 7 end)::int as tenant, n as id",
                "tenant, id",
            ),
        };
        let select = format!(
            "select {columns}, (n * 7919 % 1000003)::int as customer_id, \
               (n * 104729 % 10000000 / 100.0 + (n * 2654435761 % 4294967296 < {})::int)::numeric(12,2) as amount, \
               (array['new', 'paid', 'shipped', 'cancelled'])[n % 4 + 1]::varchar(32) as status, \
               timestamp '2025-01-01' + n * interval '1 second' as updated_at \
             from (select generate_series(1, {}::int8) as n) as numbers",
            self.drift_bound(),
            self.rows,
        );
        create_in_postgres(servers, self.name, &select, key)
    }

    pub fn in_mariadb(&self, servers: &Servers) -> Result<&'static str> {
        servers.on_mariadb(&format!(
            "create table if not exists {} \
               (id bigint primary key, customer_id int, amount decimal(12,2), status varchar(32), updated_at datetime(6)) \
             select seq as id, seq * 7919 % 1000003 as customer_id, \
               seq * 104729 % 10000000 / 100 + (seq * 2654435761 % 4294967296 < {}) as amount, \
               elt(seq % 4 + 1, 'new', 'paid', 'shipped', 'cancelled') as status, \
               timestamp '2025-01-01 00:00:00' + interval seq second as updated_at \
             from seq_1_to_{}",
            self.name,
            self.drift_bound(),
            self.rows,
        ))?;
        Ok(self.name)
    }
}

pub fn create_in_postgres(
    servers: &Servers,
    name: &'static str,
    select: &str,
    key: &str,
) -> Result<&'static str> {
    if servers
        .on_postgres(&format!("select to_regclass('{name}_pkey')"))?
        .trim()
        .is_empty()
    {
        servers.on_postgres(&format!(
            "drop table if exists {name}; set maintenance_work_mem = '512MB'; create table {name} as {select}; \
             alter table {name} add primary key ({key}); vacuum analyze {name}; checkpoint"
        ))?;
    }
    Ok(name)
}
