//! `wap run`.

use serde_json::json;

use crate::fixture::{Catalog, GATE, Lake, Running, on_each_catalog};
use crate::support::wait_for;

/// Says which id it was given, and waits while the test writes in its place.
const WRITER: &str = r#"trap 'touch stopped; exit 1' TERM
[ "$0" = "$ROWDRIFT_WAP_ID$ROWDRIFT_WAP_BRANCH" ] && echo "$0" >next && mv next id
i=0; until [ -e done ] || [ $((i += 1)) = 9000 ]; do sleep 0.02; done; rm id done; exit $1"#;

on_each_catalog!(a_writer_gets_a_fresh_id_or_branch_and_its_work_is_published);

fn start(lake: &Lake, words: &str, status: &str) -> (Running, String) {
    let words = ["wap", "run"].into_iter().chain(words.split(' '));
    let writer = ["--", "sh", "-c", WRITER, "{wap_id}", status];
    let running = lake.spawn(&Vec::from_iter(words.chain(writer)));
    let id = wait_for("the writer", || {
        std::fs::read_to_string(lake.path("id")).ok()
    });
    (running, id.trim().to_owned())
}

/// `ID` in `code` stands for the id or branch.
fn run(lake: &Lake, words: &str, code: &str, status: &str) -> (Running, String) {
    let (running, id) = start(lake, words, status);
    lake.py(&code.replace("ID", &format!("'{id}'")));
    lake.touch("done");
    (running, id)
}

fn a_writer_gets_a_fresh_id_or_branch_and_its_work_is_published(catalog: Catalog) {
    let lake = Lake::new(catalog, "{unique: id}");
    let (running, first) = run(&lake, "plays", "t.append(plays([4]), wap=ID)", "0");
    running.expect(0, &["published"]);
    let (running, second) = run(&lake, "plays", "t.append(plays([4]), wap=ID)", "0");
    running.expect(1, &["held"]);
    assert_ne!(first, second);
    lake.wap(&format!("discard plays --id {second}"), 0, &[]);

    let twice = "t.delete('id = 1', branch=ID), t.append(plays([5]), branch=ID)";
    let (running, branch) = run(&lake, "plays --branch", twice, "0");
    running.expect(0, &["published"]);
    lake.assert_ids(&[2, 3, 4, 5]);
    assert_eq!(lake.refs(), ["main"]);
    lake.wap(
        &format!("audit plays --branch {branch} --publish"),
        0,
        &["already"],
    );
}

#[test]
#[ignore = "needs PyIceberg"]
fn a_writer_that_fails_stages_nothing_or_writes_to_main_is_no_success() {
    let lake = Lake::new(Catalog::Sqlite, "{row_count: {min: 1}}");
    let (running, _) = run(&lake, "plays", "t.append(plays([4]), wap=ID)", "3");
    running.expect(2, &["exit status: 3", "published nothing"]);
    let (running, _) = run(
        &lake,
        "plays --branch",
        "t.append(plays([4]), branch=ID)",
        "3",
    );
    running.expect(2, &["exit status: 3"]);
    lake.wap("run plays -- true", 2, &["staged nothing"]);
    lake.wap(
        "run plays --branch --allow-empty -- true",
        0,
        &["staged nothing"],
    );
    lake.wap("run plays -- ./absent", 2, &["cannot start ./absent"]);

    let (running, _) = start(&lake, "plays", "0");
    let pid = running.process.0.id().to_string();
    std::process::Command::new("kill")
        .arg(pid)
        .status()
        .unwrap();
    running.expect(2, &["interrupted"]);
    assert!(lake.path("stopped").exists());
    std::fs::remove_file(lake.path("id")).unwrap();
    lake.assert_ids(&[1, 2, 3]);
    assert_eq!(lake.refs(), ["main"]);

    let bypass = "t.load().append(plays([4]), {'wap.id': ID})";
    let (running, _) = run(&lake, "plays --allow-empty", bypass, "0");
    running.expect(2, &["on main", "unaudited"]);
    assert_eq!(lake.history().len(), 6);
}

/// A second table, with its name. `plays` must have unique ids, and `likes` has this check.
fn with_likes(check: &str) -> (Lake, String) {
    let lake = Lake::new(Catalog::Sqlite, "");
    let likes = lake.table.replace("plays", "likes");
    lake.py_on(&likes, "t.create()");
    let second =
        format!("{{name: likes, table: {{connection: lake, table: {likes}}}, checks: [{check}");
    lake.configure(&format!("{{unique: id}}]}}\n- {second}"), "", "");
    (lake, likes)
}

#[test]
#[ignore = "needs PyIceberg"]
fn an_audit_of_one_table_does_not_part_it_from_the_rest_of_its_job() {
    let (lake, likes) = with_likes("{command: [test, -e, mended]}");
    lake.py("t.append(plays([4]), wap='a')");
    lake.py_on(&likes, "t.append(plays([7]), wap='a')");
    for audits in ["plays likes", "plays", "likes"] {
        let words = format!("audit {audits} --id a");
        lake.wap(&words, 1, &["together with likes, which is held"]);
        lake.publish("a", 1, &["together with likes, which is held"]);
        let approve = "approve plays --id a --by on-call --reason known";
        lake.wap(approve, 2, &["together with likes, whose checks hold it"]);
    }
    lake.touch("mended");
    lake.wap("audit likes --id a", 0, &[]);
    assert!(!lake.wap("list", 0, &["id a"]).contains("held"));
    lake.assert_ids(&[1, 2, 3]);
}

#[test]
#[ignore = "needs PyIceberg"]
fn no_table_of_a_job_is_published_if_another_has_moved_past_it_during_the_checks() {
    let (lake, likes) = with_likes(GATE);
    lake.py("t.refer('branch', 'b'), t.append(plays([4]), branch='b')");
    lake.py_on(
        &likes,
        "t.append(plays([6])), t.refer('branch', 'b'), t.append(plays([7]), branch='b')",
    );
    let running = lake.start("audit plays likes --branch b --publish");
    lake.wait_at_gate(1);
    lake.py_on(&likes, "t.append(plays([8]))");
    lake.touch("open");
    running.expect(2, &["only by fast-forward"]);
    lake.assert_ids(&[1, 2, 3]);
}

#[test]
#[ignore = "needs PyIceberg"]
fn no_table_of_a_job_is_published_until_all_pass() {
    let (lake, likes) = with_likes("{unique: id}");
    let (running, id) = start(&lake, "plays likes", "0");
    lake.py(&format!("t.append(plays([4]), wap='{id}')"));
    lake.py_on(&likes, &format!("t.append(plays([7, 7]), wap='{id}')"));
    lake.touch("done");
    running.expect(1, &["together with likes, which is held"]);
    lake.assert_ids(&[1, 2, 3]);

    let approve = |audits, status, says| {
        let words = format!("approve {audits} --id {id} --by grace --reason fine");
        lake.wap(&words, status, &[says]);
    };
    approve("plays", 2, "together with likes, whose checks hold it");
    lake.py("t.append(plays([4]))");
    approve("likes", 1, "together with plays, which is held");
    assert_eq!(lake.py_on(&likes, "t.ids()"), json!([]));
    approve("plays likes", 0, "published");
    lake.assert_ids(&[1, 2, 3, 4, 4]);
    assert_eq!(lake.py_on(&likes, "t.ids()"), json!([7, 7]));
}

#[test]
#[ignore = "needs PyIceberg"]
fn a_table_whose_partner_was_refused_is_not_approved_without_a_warning() {
    let (lake, likes) = with_likes("{unique: id}");
    lake.py("t.refer('branch', 'b'), t.append(plays([1]), branch='b')");
    lake.py_on(&likes, "t.append(plays([6])), t.refer('branch', 'b'), t.append(plays([7]), branch='b'), t.append(plays([8]))");
    lake.wap(
        "audit plays likes --branch b --publish",
        2,
        &["main has moved"],
    );
    let approve = "approve plays --branch b --by on-call --reason known";
    lake.wap(approve, 1, &["would be published alone"]);
    lake.wap(approve, 0, &["published"]);
}
