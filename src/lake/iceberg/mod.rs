//! Iceberg tables: catalogs, scans and commits.
