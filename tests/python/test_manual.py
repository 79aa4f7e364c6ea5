"""The wheel alone, and the manual's examples as they are written."""

import os
import shutil
import sys
import venv
from pathlib import Path
from xml.etree import ElementTree

import pytest
import yaml
from support import CHECKOUT, example, run, tool

ORDERS = """
    create table orders (id int primary key, status text, amount numeric, synced_at date);
    insert into orders values (1, 'new', 1), (2, 'paid', 2), (3, 'paid', 3);
"""
ALONE = {"PYTHONPATH": ""}


@pytest.fixture
def urls(shop, copy):
    shop.run(ORDERS)
    copy.run(ORDERS)
    return {"SHOP_URL": shop.url, "COPY_URL": copy.url}


def test_the_wheel_alone_runs_the_demo_and_the_readmes_example():
    assert shutil.which("cargo") is None
    run("python", "-c", "import pyarrow", env=ALONE, status=1)
    run("python", "-m", "rowdrift", "demo", "--once", "--listen=127.0.0.1:0", env=ALONE)
    printed = run("python", "-c", example("README.md", "Use", "python"), env=ALONE)
    assert "Different: 1 of 2 rows" in printed.stdout


def test_a_driver_is_found_in_the_commands_environment_without_activating_it():
    python = tool("python", "python")
    venv.create("own", symlinks=True)
    [packages] = python.parents[1].glob("lib/python*/site-packages")
    next(Path("own").glob("lib/python*/site-packages")).joinpath(
        "extra.pth"
    ).write_text(str(packages))
    words = ("diff", "duckdb://:memory:", "(select 1 as id)", "(select 1 as id)")
    assert "driver" in run("rowdrift", *words, status=2).stderr
    run(shutil.copy(shutil.which("rowdrift"), "own/bin"), *words)


def test_the_python_page_runs_and_its_types_hold(urls, copy):
    copy.run("update orders set amount = 7 where id = 2")
    headings = ("Compare", "Rows as they are found")
    code = "SHOP, COPY = {SHOP_URL!r}, {COPY_URL!r}\n".format(**urls)
    code += "".join(example("docs/python.md", it, "python") for it in headings)
    assert run(sys.executable, "-c", code).stdout.endswith("changed ('2',)\n")
    Path("user.py").write_text(code + "rowdrift.diff(SHOP, COPY).rows\n")
    faults = run(tool("package", "mypy"), "--strict", "user.py", status=1).stdout
    assert '"DatabaseReport" has no attribute "rows"' in faults
    assert "Found 1 error" in faults


def test_the_pytest_recipe(urls, shop):
    recipe = example("docs/recipes.md", "An assertion in pytest", "python")
    Path("test_orders.py").write_text(recipe)
    urls["SHOP_URL"] = shop.guarded_url
    assert "2 passed" in run(sys.executable, "-m", "pytest", env=urls).stdout
    shop.run("update orders set status = 'new' where id = 2")
    printed = run(sys.executable, "-m", "pytest", env=urls, status=1).stdout
    assert "2 failed" in printed
    assert "status: new -> paid" in printed
    assert os.environ["ROWDRIFT_TEST_PASSWORD"] not in printed


def test_the_ci_recipes(urls, copy):
    for heading in ("A comment on a pull request", "A CI job with a JUnit report"):
        workflow = example("docs/recipes.md", heading, "yaml")
        run(tool("actionlint", "actionlint"), "-", input=workflow)
    steps = yaml.safe_load(workflow)["jobs"]["check"]["steps"]
    [command] = [it["run"] for it in steps if it.get("run", "").startswith("rowdrift")]
    Path("rowdrift.yaml").write_text("""
        connections: {shop: {url: "${SHOP_URL}"}, copy: {url: "${COPY_URL}"}}
        pairs:
          - name: orders
            source: {connection: shop, table: orders}
            target: {connection: copy, table: orders}
            recheck: 0s""")
    for failures in (0, 1):
        run("sh", "-c", command, env=urls, status=failures)
        suites = ElementTree.parse(steps[-1]["with"]["path"])
        assert len(suites.findall(".//testcase[@name='orders']/failure")) == failures
        copy.run("delete from orders where id = 1")


def test_the_airflow_recipes(urls, copy, tmp_path):
    Path("dags").mkdir()
    for name, heading in [("gate", "Gate a load"), ("audit", "Audit a write")]:
        recipe = example("docs/recipes.md", f"{heading} in Airflow", "python")
        Path(f"dags/{name}.py").write_text(recipe)
    for name, heading, language in [
        ("create.py", "Create a catalog and a table", "python"),
        ("rowdrift.yaml", "Define the audit", "yaml"),
        ("load.py", "Make the job stage its write", "python"),
    ]:
        Path(name).write_text(
            example("docs/guides/audit-a-write.md", heading, language)
        )
    with_iceberg = tool("python", "python")
    run(with_iceberg, "create.py")
    copy.run("alter table orders rename to orders_staged")
    env = {
        "PATH": f"{with_iceberg.parent}:{os.environ['PATH']}",
        "AIRFLOW_HOME": str(tmp_path),
        "AIRFLOW__CORE__LOAD_EXAMPLES": "false",
        "AIRFLOW_VAR_SHOP_URL_SECRET": urls["SHOP_URL"],
        "AIRFLOW_VAR_COPY_URL_SECRET": urls["COPY_URL"],
        "AIRFLOW_VAR_PLAYS_FOLDER": str(tmp_path),
    }
    airflow = tool("airflow", "airflow")
    run(airflow, "db", "migrate", env=env)

    def log_of(dag, status):
        ran = run(airflow, "dags", "test", dag, env=env, status=status)
        return ran.stdout + ran.stderr

    assert "put orders_staged in place" in log_of("load_orders", 0)
    copy.run("delete from orders_staged where id = 3")
    log = log_of("load_orders", 1)
    assert "Different: 1 of 3 rows" in log
    assert "put orders_staged in place" not in log
    assert "published by fast-forward" in log_of("load_plays", 0)
    assert "3 keys repeat" in log_of("load_plays", 1)


def test_the_release_workflow_finds_the_readmes_example():
    workflow = (CHECKOUT / ".github/workflows/release.yml").read_text()
    [awk] = [it for it in workflow.splitlines() if "README.md" in it]
    run("sh", "-c", awk, env={"GITHUB_WORKSPACE": str(CHECKOUT)})
    assert Path("example.py").read_text() == example("README.md", "Use", "python")
