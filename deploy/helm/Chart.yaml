apiVersion: v2
name: rowdrift
description: Tells you, all the time, whether your copies of a table still agree
type: application
version: 0.1.0
appVersion: 0.1.0
keywords: [database, replication, monitoring, data-quality]
