"""Scratch databases. `scripts/test-python` runs these tests against an installed wheel."""

import uuid

import pytest
from support import Database, setting


def scratch():
    server = setting("ROWDRIFT_TEST_POSTGRES_URL")
    name, admin = f"scratch_{uuid.uuid4().hex}", Database(f"{server}/postgres")
    admin.run(f"create database {name}")
    yield Database(f"{server}/{name}")
    admin.run(f"drop database {name} with (force)")


shop = pytest.fixture(scratch, name="shop")
copy = pytest.fixture(scratch, name="copy")
warehouse = pytest.fixture(scratch, name="warehouse", scope="module")


@pytest.fixture(autouse=True)
def in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
