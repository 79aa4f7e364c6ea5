//! Files as a side, with the small limits that hold under test.

use crate::connect::Database;
use crate::diff::Diff;

#[tokio::test]
async fn rows_behind_a_filter_are_found_however_many_keys_pass_it() {
    let folder = tempfile::tempdir().unwrap();
    let rows = |state: &str| String::from_iter((0..40).map(|id| format!("{id},{state}\n")));
    let (open, closed) = (rows("open"), rows("closed"));
    std::fs::write(folder.path().join("a.csv"), format!("id,state\n{open}")).unwrap();
    let both = format!("id,state\n{open}{closed}99,closed\n");
    std::fs::write(folder.path().join("b.csv"), both).unwrap();
    let files = Database::new(&format!("file://{}", folder.path().display())).unwrap();
    let diff = Diff::new(files.table("a"), files.table("b")).filter("state = 'open'");
    let rows = diff.run().await.unwrap().rows;
    assert_eq!((rows.unchanged, rows.extra), (40, 40));
}
