"""Servers, tools and the manual's examples."""

import os
import re
import signal
import subprocess
import time
from contextlib import closing
from pathlib import Path

import psycopg2

CHECKOUT = Path(__file__).parents[2]


def setting(name):
    assert name in os.environ, "use `scripts/test-servers run scripts/test-python`"
    return os.environ[name]


def tool(package, program):
    path = Path(setting("ROWDRIFT_TEST_TOOLS"), package, "bin", program)
    assert path.exists(), f"run `scripts/test-tools {package}`"
    return path


class Database:
    def __init__(self, url):
        self.url = url

    def run(self, sql):
        with closing(psycopg2.connect(self.url)) as connection:
            connection.autocommit = True
            cursor = connection.cursor()
            cursor.execute(sql)
            return cursor.fetchall() if cursor.description else None

    @property
    def guarded_url(self):
        password = setting("ROWDRIFT_TEST_PASSWORD")
        return self.url.replace("postgres@", f"guarded:{password}@")

    def sleepers(self):
        return self.run(
            "select count(*) from pg_stat_activity"
            " where datname = current_database() and wait_event = 'PgSleep'"
        )[0][0]


def run(*words, status=0, env=None, **more):
    env = {**os.environ, **(env or {})}
    ran = subprocess.run(
        words, capture_output=True, text=True, env=env, check=False, timeout=300, **more
    )
    assert status in (None, ran.returncode), ran.stdout + ran.stderr
    return ran


def hear_ctrl_c():
    """A shell makes its background jobs deaf to it."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def example(page, heading, language):
    """The first block of this language below a heading of the manual."""
    text = (CHECKOUT / page).read_text()
    below = text[text.index(f"# {heading}\n") :]
    return re.search(rf"```{language}\n(.*?)```", below, re.DOTALL)[1]
