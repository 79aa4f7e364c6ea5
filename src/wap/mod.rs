//! Write-audit-publish.
