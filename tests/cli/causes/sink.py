"""Runs Debezium with its defaults, and writes each row of `orders` to a copy as it comes."""

import json
import sys
from urllib.parse import urlsplit

import psycopg2
from pydbzengine import BasePythonChangeHandler, DebeziumJsonEngine


class Sink(BasePythonChangeHandler):
    def __init__(self, url):
        self.copy = psycopg2.connect(url)

    def handleJsonBatch(self, records):
        with self.copy, self.copy.cursor() as cursor:
            for record in records:
                if record.value() is None:
                    continue
                row = json.loads(str(record.value()))["payload"]["after"]
                # Like many a sink, it drops deletes.
                if row is not None:
                    cursor.execute("delete from orders where id = %s", [row["id"]])
                    cursor.execute(
                        "insert into orders select * from json_populate_record(null::orders, %s)",
                        [json.dumps(row)],
                    )


source = urlsplit(sys.argv[1])
settings = {
    "name": "shop",
    "topic.prefix": "shop",
    "connector.class": "io.debezium.connector.postgresql.PostgresConnector",
    "plugin.name": "pgoutput",
    "database.hostname": source.hostname,
    "database.port": str(source.port),
    "database.user": source.username,
    "database.dbname": source.path[1:],
    "offset.storage": "org.apache.kafka.connect.storage.MemoryOffsetBackingStore",
}
DebeziumJsonEngine(properties=settings, handler=Sink(sys.argv[2])).run()
