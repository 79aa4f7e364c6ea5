"""Runs that are still going: what they show, and how they end."""

import os
import signal
import subprocess
import sys
from itertools import islice
from pathlib import Path

import pytest
import rowdrift
from support import hear_ctrl_c, setting, wait_for

SLOW = """
    create table fast as select 1 as id;
    create view slow as select 1 as id from pg_sleep(120);
"""


def children(pid):
    lists = Path(f"/proc/{pid}/task").glob("*/children")
    return [child for tasks in lists for child in tasks.read_text().split()]


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_the_queries_end_with_python_and_no_command_line_has_the_password(shop, how):
    shop.run(SLOW)
    Path("tmp").mkdir()
    code = "import polars, rowdrift; rowdrift.diff(polars.DataFrame({'id': [1]}), input(), 'slow')"
    with subprocess.Popen(
        [sys.executable, "-c", code],
        stdin=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        env=os.environ | {"TMPDIR": "tmp"},
        start_new_session=True,
        preexec_fn=hear_ctrl_c,  # noqa: PLW1509
    ) as python:
        print(shop.guarded_url, file=python.stdin, flush=True)
        wait_for(shop.sleepers)
        [command] = children(python.pid)
        for part in ("cmdline", "environ"):
            assert b"guarded" not in Path(f"/proc/{command}/{part}").read_bytes()
        os.killpg(python.pid, how)
        said = python.communicate(timeout=60)[1]
    assert ("KeyboardInterrupt" in said) == (how == signal.SIGINT)
    assert setting("ROWDRIFT_TEST_PASSWORD") not in said
    wait_for(lambda: not shop.sleepers() and not list(Path("tmp").glob("rowdrift*")))


def test_a_command_that_is_killed_gives_no_verdict(shop):
    shop.run(SLOW)
    with rowdrift.stream(shop.url, "fast", "slow") as run:
        wait_for(shop.sleepers)
        [command] = children(os.getpid())
        os.kill(int(command), signal.SIGKILL)
        with pytest.raises(rowdrift.Error, match="signal 9"):
            list(run)


def test_leaving_a_stream_cancels_it(shop):
    shop.run(SLOW)
    with rowdrift.stream(shop.url, "fast", "slow") as run:
        wait_for(shop.sleepers)
    wait_for(lambda: not shop.sleepers())
    assert children(os.getpid()) == []
    with pytest.raises(rowdrift.Error, match="interrupted"):
        run.finish()


def test_a_stream_that_nobody_holds_is_cancelled(shop):
    shop.run(SLOW)
    run = rowdrift.stream(shop.url, "fast", "slow")
    wait_for(shop.sleepers)
    del run
    wait_for(lambda: not shop.sleepers())


def test_rows_come_before_the_run_ends(shop):
    shop.run("""
        create table a (id int primary key);
        insert into a select generate_series(1, 5);
        create table b (like a including all)""")
    # The run cannot end before somebody reads its report, which is larger than a pipe holds.
    shop.run(
        "alter table a add v text default repeat('x', 100000); alter table b add v text"
    )
    os.mkfifo("report.json")
    reader = os.open("report.json", os.O_RDONLY | os.O_NONBLOCK)
    with (
        rowdrift.stream(shop.url, "a", "b", report="report.json") as run,
        open(reader) as report,
    ):
        assert sorted(row.key[0] for row in islice(run, 5)) == list("12345")
        assert len(children(os.getpid())) == 1
        os.set_blocking(reader, True)
        report.read()
        assert list(run) == []
        assert run.finish().rows.missing == 5
