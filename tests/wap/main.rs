//! Tests of wap.
