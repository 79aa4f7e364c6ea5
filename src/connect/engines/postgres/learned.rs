//! What the sessions of one database have found out about its servers.

use std::sync::Mutex;
use std::sync::atomic::AtomicBool;

use crate::model::lock;

/// Tells servers apart, also a primary from its standby, which share all that is stored.
pub(super) const WHICH_SERVER: &str = "SELECT pg_postmaster_start_time()::text; ";

#[derive(Default)]
pub(super) struct Learned {
    pub refuses_copy: AtomicBool,
    pub lacks_sha256: AtomicBool,
    /// The last answer to [`WHICH_SERVER`], and how often that has changed.
    server: Mutex<(String, u64)>,
}

impl Learned {
    pub fn note_server(&self, server: &str) {
        let mut last = lock(&self.server);
        if last.0 != server {
            *last = (server.to_owned(), last.1 + 1);
        }
    }

    /// Grows after a failover or a restart, and all the time behind a balancer.
    pub fn changes_of_server(&self) -> u64 {
        lock(&self.server).1
    }
}
