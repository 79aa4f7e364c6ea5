-- The state that version 0.1.0 wrote for a pair with one hard delete. Never edit it: add a file for a new version.
BEGIN TRANSACTION;
CREATE TABLE rowdrift_differences (
        pair TEXT NOT NULL,
        id TEXT NOT NULL,
        kind TEXT NOT NULL,
        first_seen BIGINT NOT NULL,
        last_seen BIGINT NOT NULL,
        confirmed_at BIGINT,
        resolved_at BIGINT,
        detail TEXT NOT NULL,
        PRIMARY KEY (pair, id, first_seen)
    );
INSERT INTO "rowdrift_differences" VALUES('orders','9fa4ac5245e40109c90f90079dcb7bef','extra',1798191523482,1798191523482,1798191523482,NULL,'{"key":"[\"n1\"]","kind":"extra","rows":{"changed":0,"missing":0,"extra":1},"columns":[],"values":{"kind":"extra","key":["1"],"target":{"amount":"10","note":"note","updated_at":"2020-01-01T00:00:00Z"}},"first_seen":"2026-12-25T09:38:43.482917512Z","last_seen":"2026-12-25T09:38:43.482917512Z","confirmed_at":"2026-12-25T09:38:43.482917512Z","catching_up":false,"counted_as_hard_delete":true,"target_digest":15623123814178415159,"target_still_since":"2026-12-25T09:38:43.482917512Z","update_values_agreed_at":null,"deleted_since":"2026-12-25T09:38:43.482917512Z"}');
CREATE TABLE rowdrift_outbox (
        id BIGINT PRIMARY KEY,
        receiver TEXT NOT NULL,
        queued_at BIGINT NOT NULL,
        message TEXT NOT NULL
    );
INSERT INTO "rowdrift_outbox" VALUES(1,'f6604fff22a8e66bf407697a',1798191523483,'{"name":"RowdriftSloBreached","subject":"orders","labels":{"alertname":"RowdriftSloBreached","pair":"orders","severity":"critical","team":"payments"},"summary":"orders breaches its SLO: 1 hard delete, with 0 allowed; 1 of 100 rows differs (1%), 1 more than the 0.01% allowed","description":"Pair: orders, from source:orders to target:orders\nBreach: 1 hard delete, with 0 allowed\nBreach: 1 of 100 rows differs (1%), 1 more than the 0.01% allowed\nSince: 2026-12-25 09:38:43 UTC (0s ago)\nRows: 0 changed, 0 missing from the target, 1 only in the target\nOldest difference: first seen 2026-12-25 09:38:43 UTC (0s ago)\nKey: id=1 (hard delete, for 0s)\nError budget: 100% left of 30d","command":"rowdrift check -c /etc/rowdrift/rowdrift.yaml orders","starts_at":"2026-12-25T09:38:43.483219298Z","resolution":null}');
CREATE TABLE rowdrift_pairs (
        pair TEXT PRIMARY KEY,
        updated_at BIGINT NOT NULL,
        state TEXT NOT NULL
    );
INSERT INTO "rowdrift_pairs" VALUES('orders',1798191523483,'{"identity":"bbbfb19e8f2ccf1e33227f7e","key":["id"],"whole_row_key":false,"keeps_values":true,"schedules":{"scheduled":{"schedule":"every 1d 0","scheduled_since":"2026-12-25T09:38:43.417837128Z","last_success":{"started":"2026-12-25T09:38:43.422264740Z","finished":"2026-12-25T09:38:43.483219298Z","settings":"1d14fdaf3834107a61672887"},"last_error":null}},"figures":{"window":null,"full":{"source_rows":99,"target_rows":100,"counted":100,"different":{"rows":{"changed":0,"missing":0,"extra":1},"hard_deletes":1,"columns":{}}},"hard_deletes":1,"in_flight":0,"absent_columns":[],"oldest_difference":"2026-12-25T09:38:43.482917512Z","oldest_hard_delete":"2026-12-25T09:38:43.482917512Z","examples":[{"key":"id=1","kind":"extra","since":"2026-12-25T09:38:43.482917512Z"}]},"untracked":{"window":{"rows":{"changed":0,"missing":0,"extra":0},"hard_deletes":0,"columns":{}},"full":{"rows":{"changed":0,"missing":0,"extra":0},"hard_deletes":0,"columns":{}}},"hard_deletes_detected":1,"breached_since":"2026-12-25T09:38:43.483219298Z","budget":{"first_run":"2026-12-25T09:38:43.483219298Z","outages":[],"bad_since":"2026-12-25T09:38:43.483219298Z"},"firing":{"RowdriftSloBreached":{"alert":{"name":"RowdriftSloBreached","subject":"orders","labels":{"alertname":"RowdriftSloBreached","pair":"orders","severity":"critical","team":"payments"},"summary":"orders breaches its SLO: 1 hard delete, with 0 allowed; 1 of 100 rows differs (1%), 1 more than the 0.01% allowed","description":"Pair: orders, from source:orders to target:orders\nBreach: 1 hard delete, with 0 allowed\nBreach: 1 of 100 rows differs (1%), 1 more than the 0.01% allowed\nSince: 2026-12-25 09:38:43 UTC (0s ago)\nRows: 0 changed, 0 missing from the target, 1 only in the target\nOldest difference: first seen 2026-12-25 09:38:43 UTC (0s ago)\nKey: id=1 (hard delete, for 0s)\nError budget: 100% left of 30d","command":"rowdrift check -c /etc/rowdrift/rowdrift.yaml orders","starts_at":"2026-12-25T09:38:43.483219298Z","resolution":null},"told":["f6604fff22a8e66bf407697a"]}}}');
CREATE TABLE rowdrift_runs (
        pair TEXT NOT NULL,
        run TEXT NOT NULL,
        started_at BIGINT NOT NULL,
        finished_at BIGINT NOT NULL,
        outcome TEXT NOT NULL,
        detail TEXT NOT NULL
    );
INSERT INTO "rowdrift_runs" VALUES('orders','scheduled',1798191523422,1798191523483,'ok','{"scope":"full","source_rows":99,"target_rows":100,"unchanged":99,"changed":0,"missing":0,"extra":1,"difference_ratio":0.01,"in_flight":0,"hard_deletes":1,"new_hard_deletes":1,"resolved":0,"breached":true,"cost":{"seconds":0.059925649,"queries":14,"rows_fetched":199,"bytes_fetched":7976,"algorithm":"stream"}}');
CREATE TABLE rowdrift_schema (version BIGINT PRIMARY KEY);
INSERT INTO "rowdrift_schema" VALUES(1);
CREATE INDEX rowdrift_runs_by_time ON rowdrift_runs (pair, started_at);
CREATE INDEX rowdrift_differences_by_resolution ON rowdrift_differences (pair, resolved_at);
CREATE INDEX rowdrift_outbox_by_receiver ON rowdrift_outbox (receiver, id);
COMMIT;
