//! The benchmark of reconcile.

fn main() {}
