//! Files that Spark writes.

use crate::site::Site;
use crate::writers::{ARROW, holds_the_rows};

#[test]
#[ignore = "needs scripts/test-tools python spark, and Java"]
fn spark_writes_the_same_rows_as_pyarrow() {
    let site = Site::new();
    site.python(ARROW);
    site.tool(
        "spark",
        r#"
import os
os.environ['SPARK_LOCAL_IP'] = '127.0.0.1'
from pyspark.sql import SparkSession
spark = (SparkSession.builder.master('local[1]').config('spark.ui.enabled', 'false')
         .config('spark.sql.session.timeZone', 'UTC').getOrCreate())
rows = spark.sql("""select * from values
    (1, -32768S, 9223372036854775807L, double('nan'), float('inf'), -0.05, cast(repeat('9', 28) as decimal(38, 10)), '', X'', false,
     date '9999-12-31', timestamp '9999-12-31 00:00:00', cast(array() as array<int>),
     named_struct('x', cast(null as int), 'tags', cast(null as array<string>)), cast(map() as map<string, int>)),
    (2, 7S, 9007199254740992L, 0.1D, 0.25F, 19.99, 0.0000000001, 'Zoë 🙂', X'00ff', true,
     date '1969-12-31', timestamp '1969-12-31 23:59:59.999999', array(1, null, 2), named_struct('x', 1, 'tags', array('a')), map('b', 2, 'a', 1)),
    (3, null, null, null, null, null, null, null, null, null, null, null, null, null, null)
    as t(id, small, big, ratio, single, cents, wide, name, bytes, flag, day, seen, list, point, lookup)""")
rows.write.parquet('spark')
rows.write.partitionBy('day', 'flag').option('compression', 'lz4').parquet('partitioned')
rows.select('id', 'big', 'ratio', 'cents', 'name', 'flag', 'day').write.option('header', True).csv('text')
spark.conf.set('spark.sql.parquet.writeLegacyFormat', 'true')
spark.conf.set('spark.sql.parquet.outputTimestampType', 'TIMESTAMP_MICROS')
rows.write.parquet('legacy')
"#,
    );
    holds_the_rows(&site, "spark");
    site.diff("arrow", "partitioned", &[]).is_equal(3);
    site.diff("arrow", "legacy", &[]).is_equal(3);
    site.diff("text", "arrow", &[]).is_equal(3);
}
