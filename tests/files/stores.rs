//! Datasets on an S3 server, and the credentials for it.

use std::io::{Read, Write};
use std::net::TcpListener;

use crate::common::server_setting;
use crate::site::{Answer, Site};

/// A new folder on the server with `parts/` and `text.csv.gz`, whose rows `local.parquet` has too.
struct Bucket {
    site: Site,
    /// Without the secret key.
    url: String,
    secret: String,
}

impl Bucket {
    fn new() -> Self {
        let [endpoint, key, secret] = ["ENDPOINT", "ACCESS_KEY", "SECRET_KEY"]
            .map(|name| server_setting(&format!("ROWDRIFT_TEST_S3_{name}")));
        let (site, folder) = (Site::new(), format!("files/{:x}", fastrand::u64(..)));
        site.python(&format!(
            "
import pyarrow.csv, pyarrow.fs
s3 = pa.fs.S3FileSystem(endpoint_override='{endpoint}', access_key='{key}', secret_key='{secret}', region='us-east-1')
ids = range(3000)
save('local.parquet', id=ids, v=[f'v{{i}}' for i in ids], city=[['São Paulo', 'a/b+c%', None][i % 3] for i in ids])
table = pq.read_table('local.parquet')
save('edited.parquet', id=ids, v=[f'v{{i % 2999}}' for i in ids], city=table['city'])
pq.write_to_dataset(table, '{folder}/parts', partition_cols=['city'], filesystem=s3, row_group_size=300)
with s3.open_output_stream('{folder}/text.csv.gz') as file:
    pa.csv.write_csv(table, file)
for name, content in [('parts/_SUCCESS', b''), ('delta/_delta_log/0.json', b'1'), ('delta/a=1/0.csv', b'id'),
                      ('ice/metadata/v1.metadata.json', b'1'), ('ice/data/0.csv', b'id'),
                      ('broken/0.parquet', open('local.parquet', 'rb').read()[:-9])]:
    with s3.open_output_stream('{folder}/' + name) as file:
        file.write(content)"
        ));
        let url = format!("s3://{folder}?endpoint={endpoint}&access_key_id={key}");
        Self { site, url, secret }
    }

    fn url_with(&self, secret: &str) -> String {
        format!("{}&secret_access_key={secret}", self.url)
    }
}

#[track_caller]
fn assert_hides(answer: &Answer, secret: &str) {
    assert!(!format!("{answer:?}").contains(secret), "{answer:?}");
}

#[test]
#[ignore = "needs SeaweedFS, and scripts/test-tools python"]
fn datasets_on_s3_compare_as_local_ones_do() {
    let bucket = Bucket::new();
    let url = bucket.url_with(&bucket.secret);
    let diff = |table, local| bucket.site.diff_with(&url, table, local, &["--debug"]);
    for table in ["parts", "parts/*/*.parquet", "text", "text.csv.gz"] {
        assert_hides(diff(table, "local").is_equal(3000), &bucket.secret);
        diff(table, "edited").finds(&["changed 2999 v"]);
    }
    diff("broken", "local").fails(&["s3://files/", "/broken/0.parquet", "truncated"]);
    diff("delta/a=1", "local").fails(&["part of a Delta table"]);
    for table in ["ice/data", "ice/data/*.csv"] {
        diff(table, "local").fails(&["an Iceberg table"]);
    }
    diff("part", "local").fails(&["did you mean parts?"]);
    let elsewhere = url.replace("s3://files", "s3://absent");
    let answer = bucket.site.diff_with(&elsewhere, "parts", "local", &[]);
    answer.fails(&["s3://absent", "no such"]);
}

#[test]
#[ignore = "needs SeaweedFS, and scripts/test-tools python"]
fn the_secret_key_may_come_from_the_environment_or_a_password() {
    let bucket = Bucket::new();
    let Bucket { site, url, secret } = &bucket;
    let mut command = site.command(&["diff", url, "parts", "text", "--report", "-"]);
    Answer::of(command.env("AWS_SECRET_ACCESS_KEY", secret)).is_equal(3000);

    site.write("out/parts.parquet", site.read("local.parquet"));
    let proposed = site.run(&["init", "--pairs", &bucket.url_with(secret), "file://out"]);
    assert_hides(&proposed, secret);
    site.write("variable.yaml", &proposed.stdout);
    let from_file = "password_file: secret.txt";
    let config = proposed
        .stdout
        .replace("password: ${SOURCE_PASSWORD}", from_file);
    assert!(config.contains(from_file), "{proposed:?}");
    site.write("file.yaml", config);
    site.write("secret.txt", format!("{secret}\n"));
    for file in ["variable.yaml", "file.yaml"] {
        let mut command = site.command(&["check", "-c", file]);
        let answer = Answer::of(command.env("SOURCE_PASSWORD", secret));
        assert_eq!(answer.status, 0, "{answer:?}");
    }

    let refused = site.diff_with(&bucket.url_with("hunter2"), "parts", "local", &["--debug"]);
    assert_hides(refused.fails(&["access is denied"]), "hunter2");
}

/// A server that refuses each request and, as S3 does, sends it back in the answer.
fn echoing_server() -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    std::thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            let mut request = [0; 8192];
            let length = client.read(&mut request).unwrap_or(0);
            let body = format!(
                "<Error><Code>Refused</Code><CanonicalRequest>{}</CanonicalRequest></Error>",
                String::from_utf8_lossy(&request[..length])
            );
            let head = "HTTP/1.1 403 Forbidden\r\nConnection: close\r\nContent-Length";
            write!(client, "{head}: {}\r\n\r\n{body}", body.len()).ok();
        }
    });
    format!("endpoint=http://{address}")
}

#[test]
fn credentials_appear_in_no_error() {
    let (site, server) = (Site::with(&[("t.csv", "id\n1\n")]), echoing_server());
    let keys = format!("{server}&access_key_id=key&secret_access_key=hunter2");
    for (url, cause) in [
        (format!("s3://b/k?{keys}&session_token=hunter2"), "denied"),
        (
            format!("az://c/k?{server}&account_name=a&sas_token=sig%3Dhunter2"),
            "denied",
        ),
        (
            format!("az://c/k?{server}&account_name=a&sas_token=sv=1&sig=hunter2"),
            "unknown parameter",
        ),
        (
            format!("az://c/k?{server}&account_name=a&account_key=hunter2!"),
            "az://c",
        ),
        (
            format!("s3://b/k?{keys}&secret_acess_key=hunter2"),
            "did you mean secret_access_key?",
        ),
        (format!("s3://key:hunter2@b/k?{server}"), "s3://BUCKET/PATH"),
        (
            format!("s3://b/k?{keys}&endpoint=http://key:hunter2@127.0.0.1"),
            "endpoint must be",
        ),
        (format!("s3://b/k?{server}"), "there are no credentials"),
    ] {
        let answer = site.diff_with(&url, "t", "t", &["--debug"]);
        assert_hides(answer.fails(&[cause]), "hunter2");
    }
    let answer = site.diff("t", "t?secret_access_key=hunter2", &[]);
    assert_hides(answer.fails(&["belongs to the URL"]), "hunter2");
    let url = format!("s3://b/k?{keys}");
    assert_hides(site.run(&["schema", &url]).fails(&[]), "hunter2");
}

#[cfg(feature = "warehouses")]
#[test]
#[ignore = "needs SeaweedFS, and scripts/test-tools python"]
fn spark_is_not_given_two_buckets_that_only_their_endpoints_tell_apart() {
    let bucket = Bucket::new();
    let old = bucket.url_with(&bucket.secret).replace('?', "/parts?");
    let new = old.replace("127.0.0.1", "localhost");
    let unused = TcpListener::bind("127.0.0.1:0").unwrap();
    let engine = format!("--engine=sc://{}", unused.local_addr().unwrap());
    let answer = bucket.site.run(&["reconcile", &old, &new, &engine]);
    answer.fails(&["differ only in their endpoint"]);
}
