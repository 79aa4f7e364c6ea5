//! The benchmark of wap.

fn main() {}
