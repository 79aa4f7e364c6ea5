//! Folders, globs and partitions, and the names that mean them.

use crate::site::Site;

const WHOLE: &str =
    "id,v,day,city\n1,a,2024-01-01,São/Paulo\n2,b,2024-01-01,\n3,c,2024-01-02,007\n";

fn partitioned() -> Site {
    Site::with(&[
        ("whole.csv", WHOLE),
        ("t/day=2024-01-01/city=São%2FPaulo/0.csv", "id,v\n1,a\n"),
        (
            "t/day=2024-01-01/city=__HIVE_DEFAULT_PARTITION__/0.csv",
            "id,v\n2,b\n",
        ),
        ("t/day=2024-01-02/city=007/0.csv", "v,id\nc,3\n"),
        ("t/day=2024-01-02/city=007/1.csv", ""),
        ("t/day=2024-01-02/city=007/.0.csv.crc", "crc"),
        ("t/_SUCCESS", ""),
        ("t/_old.csv", "id,v\n8,y\n"),
        ("t/_temporary/0/draft.csv", "id,v\n9,z\n"),
        ("t/README.md", "Sales"),
    ])
}

#[test]
fn a_folder_is_its_data_files_with_the_columns_of_its_partitions() {
    partitioned()
        .diff("whole", "t", &[])
        .is_equal(3)
        .notes("README.md is not a data file")
        .notes("names start with _")
        .notes("_temporary was left out")
        .notes("1 of 4 files have no header");
}

#[test]
fn a_glob_takes_the_files_and_folders_that_match() {
    let site = partitioned();
    for glob in ["t/**/*.csv", "t/day=*", "t/day=2024-01-0?/*/0.csv"] {
        site.diff("whole", glob, &[]).is_equal(3);
    }
    site.diff("whole", "t/day=*-0{2,3}", &[])
        .finds(&["missing 1", "missing 2"]);
    site.diff("whole", "t/*.parquet", &[])
        .fails(&["t/*.parquet", "no file matches"]);
}

#[test]
fn a_table_goes_by_its_name_with_or_without_its_extension() {
    let site = partitioned();
    site.write("Order_Lines.tsv", WHOLE);
    site.write("twice.csv", WHOLE);
    site.write("twice.tsv", WHOLE);
    for (url, table) in [
        ("file://.", "orderlines"),
        ("file://.", "twice.tsv"),
        ("file://t", "."),
        ("file://whole.csv", "whole"),
        ("file://whole.csv", "whole.csv"),
        (&format!("file://{}", site.path("").display()), "t"),
    ] {
        site.diff_with(url, table, "whole", &[]).is_equal(3);
    }
    site.diff("whole", "twice", &[])
        .fails(&["twice.csv or twice.tsv"]);
    site.diff("whole", "whol", &[])
        .fails(&["did you mean whole?"]);
    site.diff_with("file://nowhere", "t", "t", &[])
        .fails(&["nowhere", "no such file or folder"]);
}

#[test]
fn a_folder_whose_files_are_not_simply_its_rows_is_refused() {
    let site = Site::with(&[
        ("whole.csv", WHOLE),
        ("delta/_delta_log/0.json", "{}"),
        ("delta/0.parquet", ""),
        ("mixed/0.csv", WHOLE),
        ("mixed/1.parquet", ""),
        ("bare/_SUCCESS", ""),
        ("split/0.csv", "id,v\n1,a\n"),
        ("split/1.csv", "2,b\n"),
        ("respelt/0.csv", "id,v\n1,a\n"),
        ("respelt/1.csv", "id,V\n2,b\n"),
    ]);
    site.diff("whole", "delta", &[]).fails(&["a Delta table"]);
    site.diff("whole", "delta/*.parquet", &[])
        .fails(&["a Delta table"]);
    site.diff("whole", "split", &[])
        .fails(&["split/1.csv", "needs the header"]);
    site.diff("whole", "respelt", &[])
        .fails(&["column V is called v"]);
    site.diff("whole", "bare", &[]).fails(&["holds no Parquet"]);
    site.diff("whole", "mixed", &[]).fails(&["?format=csv"]);
    site.diff("whole", "mixed?format=csv", &[]).is_equal(3);
}

#[test]
#[ignore = "needs scripts/test-tools python"]
fn part_files_whose_schemas_evolved_are_one_table() {
    let site = Site::new();
    site.python(
        "
day = dt.datetime(2024, 1, 1, 0, 0, 0, 1000)
save('t/0.parquet', id=pa.array([1], pa.int32()), price=pa.array([Decimal('1.5')], pa.decimal128(3, 1)),
     at=pa.array([day], pa.timestamp('ms')), who=[{'a': 1}], note=[None])
save('t/1.parquet', who=[{'b': 'x', 'a': 2}], id=[2**40], price=[Decimal('0.125')], at=[day], note=['n'], added=[True])
save('whole.parquet', id=[1, 2**40], price=[Decimal('1.5'), Decimal('0.125')], at=[day, day],
     who=[{'a': 1, 'b': None}, {'a': 2, 'b': 'x'}], note=[None, 'n'], added=[None, True])
save('clash/0.parquet', id=[1])
save('clash/1.parquet', id=['2'])
save('lossy/0.parquet', id=[1], v=[2**53 + 1])
save('lossy/1.parquet', id=[2], v=[0.5])
pq.write_to_dataset(pq.read_table('whole.parquet'), 'by_id', partition_cols=['id', 'added'])",
    );
    site.diff("whole", "t", &[])
        .is_equal(2)
        .notes("added is absent from 1 of 2 files")
        .notes("id has different types");
    site.diff("whole", "by_id", &[]).is_equal(2);
    site.diff("clash", "clash", &[])
        .fails(&["column id", "clash/0.parquet", "clash/1.parquet"]);
    site.diff("lossy", "lossy", &[])
        .fails(&["lossy/0.parquet", "column v"]);
}
