-- A state of schema 4, written under rowdrift.yaml. answers.json has what the API then said.
-- Never edit either: add a folder for a new version.
BEGIN TRANSACTION;
CREATE TABLE rowdrift_damaged (
        found_at BIGINT NOT NULL,
        source TEXT NOT NULL,
        name TEXT NOT NULL,
        record TEXT
    );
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
INSERT INTO "rowdrift_differences" VALUES('orders','8efa19fae472e81edaecd7898088e404','missing',1798712064700,1798712066620,1798712064702,NULL,'{"key":"[\"n8\"]","kind":"missing","rows":{"changed":0,"missing":1,"extra":0},"columns":[],"first_seen":"2026-12-31T10:14:24.700114735Z","last_seen":"2026-12-31T10:14:26.620933908Z","confirmed_at":"2026-12-31T10:14:24.702987262Z","counted_as_hard_delete":false,"deleted_since":null,"watch":{"standing":"confirmed","began":null,"stuck":[],"looks":0,"stirred_at":{"secs":0,"nanos":0},"looking_since":{"secs":0,"nanos":0},"overdue_at":null,"arrival":"NotNeeded","versions":{"source":[],"target":null,"disorder":{"secs":0,"nanos":0},"are_reused":false,"behind":{"newest":null,"length":0},"miscopied":{"newest":null,"length":0},"lag":{"secs":0,"nanos":0}}},"in_window":false,"accepted":{"by":"afcf62b64ffd","kind":"missing","rows":{"changed":0,"missing":1,"extra":0},"columns":[],"difference_digest":"ce52fe8e596da09d244a628c061766b2"}}');
INSERT INTO "rowdrift_differences" VALUES('orders','cb578e9fdf4a16c93685c7ba40b32904','changed',1798712064699,1798712066620,1798712064702,NULL,'{"key":"[\"n7\"]","kind":"changed","rows":{"changed":1,"missing":0,"extra":0},"columns":["amount"],"first_seen":"2026-12-31T10:14:24.699950448Z","last_seen":"2026-12-31T10:14:26.620807401Z","confirmed_at":"2026-12-31T10:14:24.702987262Z","counted_as_hard_delete":false,"deleted_since":null,"watch":{"standing":"confirmed","began":null,"stuck":[],"looks":0,"stirred_at":{"secs":0,"nanos":0},"looking_since":{"secs":0,"nanos":0},"overdue_at":null,"arrival":"NotNeeded","versions":{"source":[],"target":null,"disorder":{"secs":0,"nanos":0},"are_reused":false,"behind":{"newest":null,"length":0},"miscopied":{"newest":null,"length":0},"lag":{"secs":0,"nanos":0}}},"in_window":false,"accepted":{"by":"afcf62b64ffd","kind":"changed","rows":{"changed":1,"missing":0,"extra":0},"columns":["amount"],"difference_digest":"c6bdc12320c934486446a7f62636c1c3"}}');
INSERT INTO "rowdrift_differences" VALUES('orders','dec0ffad7432e4a552eee9080b2dd275','changed',1798712064700,1798712064702,1798712064702,1798712066622,'{"key":"[\"n9\"]","kind":"changed","rows":{"changed":1,"missing":0,"extra":0},"columns":["amount"],"first_seen":"2026-12-31T10:14:24.700144070Z","last_seen":"2026-12-31T10:14:24.702987262Z","confirmed_at":"2026-12-31T10:14:24.702987262Z","counted_as_hard_delete":false,"deleted_since":null,"watch":{"standing":"confirmed","began":null,"stuck":[{"part":"Row","digest":15086555521072962284,"since":{"secs":1798712064,"nanos":703885543},"looks":1,"is_outdated":false}],"looks":0,"stirred_at":{"secs":0,"nanos":0},"looking_since":{"secs":0,"nanos":0},"overdue_at":null,"arrival":"NotNeeded","versions":{"source":[],"target":null,"disorder":{"secs":0,"nanos":0},"are_reused":false,"behind":{"newest":null,"length":0},"miscopied":{"newest":null,"length":0},"lag":{"secs":0,"nanos":0}}},"in_window":false}');
CREATE TABLE rowdrift_history (
        subject TEXT NOT NULL,
        topic TEXT NOT NULL,
        recorded_at BIGINT NOT NULL,
        id TEXT NOT NULL,
        detail TEXT NOT NULL
    );
INSERT INTO "rowdrift_history" VALUES('pairs/orders','breach',1798712066622,'fa40fec6ef80','{"since":"2026-12-31T10:14:24.705407502Z","ended":"2026-12-31T10:14:26.622520337Z","ending":"2 rows were accepted","breaches":["3 of 100 rows differ (3%), 3 more than the 0% allowed"],"changed":2,"missing":1,"extra":0,"columns":{"amount":2}}');
CREATE TABLE rowdrift_outbox (
        id BIGINT PRIMARY KEY,
        receiver TEXT NOT NULL,
        queued_at BIGINT NOT NULL,
        message TEXT NOT NULL
    , subject TEXT);
CREATE TABLE rowdrift_pairs (
        pair TEXT PRIMARY KEY,
        updated_at BIGINT NOT NULL,
        state TEXT NOT NULL
    );
INSERT INTO "rowdrift_pairs" VALUES('orders',1798712066715,'{"identity":"bbbfb19e8f2ccf1e33227f7e","key":["id"],"whole_row_key":false,"keeps_values":false,"schedules":{"scheduled":{"schedule":"every 30y 3122064000","scheduled_since":"2026-12-31T10:14:24.688476180Z","last_success":{"started":"2026-12-31T10:14:26.614030115Z","finished":"2026-12-31T10:14:26.622520337Z","settings":"126e9a51f927e685678fdd8e"},"last_error":null,"was_due_at_start":false,"decided_from":"2026-12-31T10:14:26.614030115Z","deciding":null}},"figures":{"window":null,"full":{"source_rows":100,"target_rows":99,"counted":100,"different":{"rows":{"changed":0,"missing":0,"extra":0},"hard_deletes":0,"columns":{}},"unverified":0},"hard_deletes":0,"in_flight":0,"unverified":0,"accepted":2,"busy":{"rows":{"changed":0,"missing":0,"extra":0},"hard_deletes":0,"columns":{}},"observed_lag":{"secs":0,"nanos":0},"absent_columns":[],"oldest_difference":null,"oldest_hard_delete":null,"examples":[]},"trend":[0.01,0.0],"untracked":{"window":{"rows":{"changed":0,"missing":0,"extra":0},"hard_deletes":0,"columns":{}},"full":{"rows":{"changed":0,"missing":0,"extra":0},"hard_deletes":0,"columns":{}},"last":{"scheduled":["2026-12-31T10:14:26.622520337Z",{"confirmed":{"rows":{"changed":0,"missing":0,"extra":0},"hard_deletes":0,"columns":{}},"unverified":0}]},"round":null,"unjudged":{}},"hard_deletes_detected":0,"breached_since":null,"rebuilding":null,"in_doubt_since":null,"unverified_since":null,"stale_runs":[],"budget":{"first_run":"2026-12-31T10:14:24.700975126Z","outages":[["2026-12-31T10:14:24.705407502Z","2026-12-31T10:14:26.622520337Z"]],"bad_since":null,"excused_until":"2026-12-31T10:14:26.715011741Z"},"charged_until":"2026-12-31T10:14:26.715011741Z","firing":{},"breach":null,"decisions":[{"id":"afcf62b64ffd","kind":"acceptance","by":"on-call","reason":"known","since":"2026-12-31T10:14:26.602Z","until":"2116-12-09T10:14:26.602Z","rows":2},{"id":"3bb4eee677c3","kind":"silence","by":"on-call","reason":"known","since":"2026-12-31T10:14:26.712Z","until":"2116-12-09T10:14:26.712Z"},{"id":"181e53770140","kind":"silence","by":"on-call","reason":"known","since":"2026-12-31T10:14:26.714Z","until":"2116-12-09T10:14:26.714Z","schedule":"0 2 * * 0","for_seconds":7200}],"is_silenced":true,"awaited_runs":{}}');
CREATE TABLE rowdrift_receivers (id TEXT PRIMARY KEY, role TEXT NOT NULL, heir TEXT NOT NULL);
CREATE TABLE rowdrift_requests (
        id TEXT PRIMARY KEY,
        made_at BIGINT NOT NULL,
        request TEXT NOT NULL,
        answer TEXT
    );
CREATE TABLE rowdrift_runs (
        pair TEXT NOT NULL,
        run TEXT NOT NULL,
        started_at BIGINT NOT NULL,
        finished_at BIGINT NOT NULL,
        outcome TEXT NOT NULL,
        detail TEXT NOT NULL
    );
INSERT INTO "rowdrift_runs" VALUES('orders','scheduled',1798712064689,1798712064700,'ok','{"scope":"full","source_rows":100,"target_rows":99,"unchanged":97,"changed":2,"missing":1,"extra":0,"difference_ratio":0.03,"in_flight":0,"unverified":0,"hard_deletes":0,"new_hard_deletes":0,"resolved":0,"breached":true,"is_unverified":false,"is_pending":false,"accepted":0,"cost":{"seconds":0.010454899,"queries":16,"rows_fetched":199,"bytes_fetched":8106,"algorithm":"stream"},"report":{"format":1,"outcome":"different","key":["id"],"rows":{"source":100,"target":99,"unchanged":97,"changed":2,"missing":1,"extra":0,"in_flight":0,"unverified":0},"difference_ratio":0.03,"columns":[{"name":"amount","matching":97,"mismatching":2}],"absent_columns":[],"window":{"min_age_cutoff":null,"max_age_cutoff":null},"differences":[],"truncated":true,"notes":[],"cost":{"seconds":0.010454899,"queries":16,"rows_fetched":199,"bytes_fetched":8106,"algorithm":"stream"}}}');
INSERT INTO "rowdrift_runs" VALUES('orders','scheduled',1798712066614,1798712066622,'ok','{"scope":"full","source_rows":100,"target_rows":99,"unchanged":98,"changed":0,"missing":0,"extra":0,"difference_ratio":0.0,"in_flight":0,"unverified":0,"hard_deletes":0,"new_hard_deletes":0,"resolved":1,"breached":false,"is_unverified":false,"is_pending":false,"accepted":2,"cost":{"seconds":0.008220687,"queries":18,"rows_fetched":201,"bytes_fetched":8184,"algorithm":"stream"},"report":{"format":1,"outcome":"different","key":["id"],"rows":{"source":100,"target":99,"unchanged":98,"changed":1,"missing":1,"extra":0,"in_flight":0,"unverified":0},"difference_ratio":0.02,"columns":[{"name":"amount","matching":98,"mismatching":1}],"absent_columns":[],"window":{"min_age_cutoff":null,"max_age_cutoff":null},"differences":[],"truncated":true,"notes":[],"cost":{"seconds":0.008220687,"queries":18,"rows_fetched":201,"bytes_fetched":8184,"algorithm":"stream"}}}');
CREATE TABLE rowdrift_schema (version BIGINT PRIMARY KEY);
INSERT INTO "rowdrift_schema" VALUES(1);
INSERT INTO "rowdrift_schema" VALUES(2);
INSERT INTO "rowdrift_schema" VALUES(3);
INSERT INTO "rowdrift_schema" VALUES(4);
CREATE TABLE rowdrift_wap_alerts (audit TEXT PRIMARY KEY, state TEXT NOT NULL);
CREATE TABLE rowdrift_wap_events (
        audit TEXT NOT NULL,
        id TEXT NOT NULL,
        subject TEXT NOT NULL,
        recorded_at BIGINT NOT NULL,
        step BIGINT NOT NULL,
        detail TEXT NOT NULL,
        PRIMARY KEY (audit, id)
    );
CREATE TABLE rowdrift_wap_holds (
        audit TEXT NOT NULL,
        subject TEXT NOT NULL,
        held_at BIGINT NOT NULL,
        detail TEXT NOT NULL,
        PRIMARY KEY (audit, subject)
    );
CREATE TABLE rowdrift_wap_totals (
        audit TEXT NOT NULL,
        name TEXT NOT NULL,
        amount BIGINT NOT NULL,
        updated_at BIGINT NOT NULL,
        PRIMARY KEY (audit, name)
    );
CREATE TABLE rowdrift_wap_waivers (
        subject TEXT NOT NULL,
        recorded_at BIGINT NOT NULL,
        detail TEXT NOT NULL
    );
CREATE INDEX rowdrift_runs_by_time ON rowdrift_runs (pair, started_at);
CREATE INDEX rowdrift_differences_by_resolution ON rowdrift_differences (pair, resolved_at);
CREATE INDEX rowdrift_outbox_by_receiver ON rowdrift_outbox (receiver, id);
CREATE INDEX rowdrift_wap_events_by_time ON rowdrift_wap_events (audit, recorded_at, step);
CREATE INDEX rowdrift_wap_events_by_subject ON rowdrift_wap_events (audit, subject, recorded_at, step);
CREATE INDEX rowdrift_history_by_time ON rowdrift_history (subject, topic, recorded_at);
CREATE INDEX rowdrift_wap_waivers_by_time ON rowdrift_wap_waivers (subject, recorded_at);
COMMIT;
