"""`rowdrift dbt` on a real project. dbt is slow to start, so the tests share a few builds."""

import json
import os
import shutil
import signal
import subprocess
from pathlib import Path
from urllib.parse import urlsplit

import pytest
import yaml
from support import example, hear_ctrl_c, run, setting, tool, wait_for

ORDERS = """
    select n as id, n % 50 as customer, n * 2 {amount} as amount, 'secret-' || n as note {more}
    from generate_series(1, 1000) g(n)
"""
FILES = {
    "dbt_project.yml": "{name: shop, profile: shop, flags: {send_anonymous_usage_stats: false}}",
    "models/orders.sql": "{{ config(materialized='table') }}"
    + ORDERS.format(amount="", more=""),
    "models/customers.sql": """
        {{ config(materialized='incremental', unique_key='customer', schema='crm', alias='Clients') }}
        select customer, count(*) as orders, clock_timestamp() as loaded_at
        from {{ ref('inner') }} group by 1""",
    "models/inner.sql": "{{ config(materialized='ephemeral') }} select * from {{ ref('orders') }}",
    "models/visits.sql": "select customer as id, 'web' as channel from {{ ref('orders') }}",
    "models/schema.yml": """
        models:
          - {name: orders, columns: [{name: id, data_tests: [unique, not_null]}]}
          - {name: customers, config: {meta: {rowdrift: {ignore: [loaded_at]}}}}
          - {name: visits, columns: [{name: id, data_tests: [{unique: {config: {where: "false"}}}]}]}""",
    "macros/names.sql": """
        {% macro generate_schema_name(own, node) -%}
        {{ own if own and target.name == 'prod' else target.schema }}
        {%- endmacro %}""",
}


class Project:
    def __init__(self, folder, env):
        self.folder, self.env = folder, env

    def write(self, files):
        for name, text in files.items():
            (self.folder / name).parent.mkdir(exist_ok=True)
            (self.folder / name).write_text(text)

    def run(self, *words, status=0):
        return run(*words, env=self.env, cwd=self.folder, status=status)

    def comment(self, *flags, status):
        return self.run("rowdrift", "dbt", *flags, status=status).stdout

    def quickly(self, *flags, status):
        """Without asking dbt where production is."""
        return self.comment("--state=production", *flags, status=status)

    def refusal(self, *flags):
        flags = ("--state=production", "--exit-zero", *flags)
        return self.run("rowdrift", "dbt", *flags, status=2).stderr

    def edit(self, name, change):
        document = json.loads((self.folder / name).read_text())
        change(document)
        self.write({name: json.dumps(document)})


def new_project(folder, outputs, files):
    path = f"{os.environ['PATH']}:{tool('dbt', 'dbt').parent}"
    project = Project(folder, {"PATH": path, "DO_NOT_TRACK": "1", "DBT_PORT": "0"})
    profile = {"shop": {"target": "dev", "outputs": outputs}}
    project.write({**files, "profiles.yml": yaml.safe_dump(profile)})
    return project


@pytest.fixture(scope="module")
def built(warehouse, tmp_path_factory):
    """Production, and the same models in the target `ci`, which is not the default."""
    url = urlsplit(warehouse.url)
    output = {
        "type": "postgres",
        "host": url.hostname,
        "port": "{{ env_var('DBT_PORT') | as_number }}",
        "user": "postgres",
        "password": "hunter2",
        "dbname": url.path[1:],
    }
    outputs = {it: {**output, "schema": it} for it in ("dev", "ci", "prod")}
    project = new_project(tmp_path_factory.mktemp("dbt"), outputs, FILES)
    project.env["DBT_PORT"] = str(url.port)
    project.run("dbt", "run", "--target=prod", "--target-path=production")
    project.run("dbt", "build", "--target=ci")
    return project


@pytest.fixture
def project(built, tmp_path):
    shutil.copytree(built.folder, tmp_path, dirs_exist_ok=True)
    return Project(tmp_path, {**built.env, "DBT_PROFILES_DIR": str(tmp_path)})


def test_an_unchanged_project_passes_and_names_the_model_without_a_key(project):
    assert project.comment("--report=report.json", status=0) == (
        "### Equal: 3 models with 2,050 rows (1 column excluded)\n\n"
        "- As in production: customers, orders, visits\n"
        "- With ignore loaded_at: customers\n"
        "- No key, so whole rows were compared, and a changed row counts as removed and added: visits\n"
    )
    tables = json.loads(Path("report.json").read_text())["tables"]
    assert [(it["source_table"], it["target_table"], it["key"]) for it in tables] == [
        ("crm.Clients", "ci.Clients", ["customer"]),
        ("prod.orders", "ci.orders", ["id"]),
        ("prod.visits", "ci.visits", ["id", "channel"]),
    ]


def test_one_changed_model_gets_the_manuals_comment(project):
    amount = "* case when (n * n * 31 + n * 7) % 1009 % 4 = 0 then 100 else 1 end"
    orders = ORDERS.format(amount=amount, more=", 'web' as channel")
    project.write({"models/orders.sql": "{{ config(materialized='table') }}" + orders})
    assert "orders.sql has changed" in project.refusal()
    project.run("dbt", "build")
    changed = sum((n * n * 31 + n * 7) % 1009 % 4 == 0 for n in range(1, 1001))
    manual = example("docs/dbt.md", "rowdrift dbt", "markdown")
    manual = manual.replace("250", str(changed)).replace("25%", f"{changed / 10:g}%")
    assert project.quickly(status=1) == manual.replace(
        "visits\n", "visits\n- With ignore loaded_at: customers\n", 1
    )

    workflow = example("docs/recipes.md", "A comment on a pull request", "yaml")
    steps = yaml.safe_load(workflow)["jobs"]["diff"]["steps"]
    [command] = [it["run"] for it in steps if it.get("run", "").startswith("rowdrift")]
    project.run("sh", "-c", f"DBT_STATE=production {command}")
    assert "1 model differs" in Path("comment.md").read_text()
    assert "2 models with" in project.quickly(
        "--select", "orders+", "--exclude", "orders", status=0
    )
    assert "| changed |" in project.quickly("--samples=1", status=1)


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ("drop note", "the column note was added"),
        ("add gone int", "the column gone was removed"),
        ("rename note to no_te", "the column no_te is now called note"),
        (
            "alter amount type bigint",
            "the column amount was bigint, and is now integer",
        ),
        ("rename id to old_id", "No key, so whole rows were compared"),
        ("rename to or_ders", "there is no other.orders in production"),
    ],
)
def test_a_change_that_leaves_the_values_alone_counts(project, warehouse, change, said):
    warehouse.run(f"""
        drop schema if exists other cascade; create schema other;
        create table other.visits as table prod.visits;
        create table other.orders as table prod.orders; alter table other.orders {change}""")
    project.edit("target/run_results.json", only("orders"))
    comment = project.comment("--prod-schema=other", status=1)
    assert said in comment
    assert "secret-" not in comment


def only(*models, **fields):
    def change(results):
        wanted = [f"model.shop.{it}" for it in models]
        kept = [it for it in results["results"] if it["unique_id"] in wanted]
        results["results"] = [it | fields for it in kept]

    return change


@pytest.mark.parametrize(
    ("change", "said"),
    [
        (only("orders", status="error"), "its status is error"),
        (lambda it: it["args"].update(empty=True), "--empty"),
        (lambda it: it["args"].update(invocation_command="dbt -q retry"), "dbt retry"),
        (only("orders", status="skipped"), "its status is skipped"),
        (only("orders", relation_name="elsewhere"), "dbt built elsewhere"),
        (
            lambda it: it["args"].update(which="compile"),
            "`compile`, which builds no model",
        ),
    ],
)
def test_a_table_that_dbt_did_not_just_build_gets_no_verdict(project, change, said):
    project.edit("target/run_results.json", change)
    assert said in project.refusal()


def test_code_that_is_newer_than_the_build_gets_no_verdict(project):
    project.write({"macros/new.sql": ""})
    assert "macros/new.sql has changed" in project.refusal()
    # As in a fresh checkout, where only the code itself can tell.
    os.utime("target/run_results.json", (0, 0))
    project.quickly(status=0)
    project.write({"models/visits.sql": "select 1"})
    assert "visits.sql has changed" in project.refusal()
    project.write({"macros/names.sql": ""})
    assert "names.sql has changed" in project.refusal()


def test_an_interrupted_build_gets_no_verdict(project, warehouse):
    slow = "{{ config(materialized='table') }} select 1 a from pg_sleep(600), {{ ref('orders') }}"
    project.write({"models/slow.sql": slow})
    with subprocess.Popen(
        ["dbt", "run", "--select", "+slow"],
        env=os.environ | project.env,
        stdout=subprocess.PIPE,
        text=True,
        preexec_fn=hear_ctrl_c,  # noqa: PLW1509
    ) as dbt:
        wait_for(warehouse.sleepers)
        dbt.send_signal(signal.SIGINT)
        dbt.communicate()
    assert "dbt was interrupted" in project.refusal()


def test_an_incremental_model_whose_new_code_made_no_row_is_unverified(project):
    rest = "{% if is_incremental() %} having false {% endif %}"
    code = FILES["models/customers.sql"].replace("count(*)", "2 * count(*)") + rest
    project.write({"models/customers.sql": code})
    project.run("dbt", "run", "--target=ci", "--select=customers")
    comment = project.quickly(status=2)
    assert "| customers | unverified |" in comment
    assert "--full-refresh" in comment
    assert "unverified" in project.quickly("--where=customer < 0", status=2)
    project.edit("target/run_results.json", lambda it: it["args"].update(which="test"))
    assert "| customers | unverified |" in project.quickly("-s", "customers", status=2)


def test_a_microbatch_model_is_compared(project):
    code = """
        {{ config(materialized='incremental', incremental_strategy='microbatch', unique_key='id',
            event_time='at', batch_size='year', begin=modules.datetime.date.today().isoformat()) }}
        select 1 as id, current_date as at"""
    project.write({"models/batched.sql": code})
    for target in ("prod", "ci"):
        project.run(
            "dbt", "run", f"--target={target}", "--select=batched", "--full-refresh"
        )
    assert "As in production: batched" in project.comment(
        "--prod-schema=prod", status=0
    )


def test_a_databases_error_stays_out_of_the_comment(project, warehouse):
    warehouse.run("""
        drop schema if exists other cascade; create schema other;
        create view other.orders as select id, note::int as amount from prod.orders""")
    ran = project.run("rowdrift", "dbt", "--prod-schema=other", status=2)
    assert "| orders | failed |" in ran.stdout
    assert "secret-" in ran.stderr and "secret-" not in ran.stdout


def test_a_mistyped_production_is_no_list_of_new_models(project):
    assert "none of the project's models" in project.refusal("--prod-schema=prdo")


def test_a_table_is_not_compared_with_itself(project):
    assert "compared with itself" in project.comment("--state=target", status=2)


def test_a_model_that_productions_manifest_lacks_is_new(project):
    project.edit(
        "production/manifest.json", lambda it: it["nodes"].pop("model.shop.visits")
    )
    assert project.quickly(status=1).startswith("### Different: 1 model is new")


def test_an_empty_build_passes_but_an_empty_selection_does_not(project):
    project.edit("target/run_results.json", only())
    assert "dbt was interrupted" in project.refusal()
    project.edit("target/run_results.json", lambda it: it.update(elapsed_time=0.0))
    project.edit(
        "target/manifest.json", lambda it: it["nodes"].pop("model.shop.visits")
    )
    assert project.quickly(status=0) == (
        "### No model was built, so nothing was compared\n\n"
        "- In production, and no longer built: visits\n"
    )
    assert project.quickly("--select=ordres", status=2) == ""


@pytest.mark.parametrize(
    ("node", "key"),
    [
        (
            {"constraints": [{"type": "primary_key", "columns": ["note", "id"]}]},
            "note id",
        ),
        ({"columns": {"note": {"constraints": [{"type": "primary_key"}]}}}, "note"),
        ({"columns": {"amount": {"tags": ["primary-key"]}}}, "amount"),
        ({"constraints": [{"type": "primary_key", "columns": ["a || b"]}]}, "id"),
        ({"config": {"meta": {"rowdrift": {"key": "customer,id"}}}}, "customer id"),
        ({"config": {"unique_key": "customer"}}, "id"),
    ],
)
def test_the_surest_key_is_taken(project, node, key):
    project.edit("target/run_results.json", only("orders"))
    project.edit(
        "target/manifest.json", lambda it: it["nodes"]["model.shop.orders"].update(node)
    )
    report = json.loads(project.quickly("--report=-", status=0))
    assert report["tables"][0]["key"] == key.split()


def test_the_settings_of_data_diff_are_followed(project):
    names = {"prod_schema": "prod", "prod_custom_schema": "<custom_schema>"}
    settings = yaml.safe_load(FILES["dbt_project.yml"]) | {"vars": {"data_diff": names}}
    project.write({"dbt_project.yml": yaml.safe_dump(settings)})
    project.edit("target/run_results.json", only("orders", "customers"))
    own = {"filter": "id <= 10", "exclude_columns": ["note"]}
    config = {"meta": {"datafold": {"datadiff": own}}}
    node = "model.shop.orders"
    project.edit(
        "target/manifest.json", lambda it: it["nodes"][node].update(config=config)
    )
    tables = json.loads(project.comment("--report=-", status=0))["tables"]
    assert [(it["source_table"], it["rows"]["source"]) for it in tables] == [
        ("crm.Clients", 50),
        ("prod.orders", 10),
    ]
    assert [it["name"] for it in tables[1]["columns"]] == ["customer", "amount"]


def test_urls_stand_in_for_a_profile_and_no_password_is_shown(project, warehouse):
    Path("profiles.yml").write_text("shop: {outputs: {ci: {password: hunter2, ]}")
    said = project.run("rowdrift", "dbt", status=2).stderr
    assert "line 1" in said and "hunter2" not in said
    Path("profiles.yml").unlink()
    comment = project.quickly(
        "--url", warehouse.guarded_url, "--report=all.md", status=0
    )
    assert setting("ROWDRIFT_TEST_PASSWORD") not in comment + Path("all.md").read_text()
    assert "127.0.0.1" not in comment


def test_a_comment_on_very_much_still_fits(project, warehouse):
    warehouse.run("""
        drop schema if exists other cascade; create schema other;
        create table other.orders as select id, 0 customer, 0 amount, 'x' note from prod.orders""")
    comment = project.comment("--prod-schema=other", "--samples=1000", status=1)
    assert len(comment) < 65_536
    assert "| orders | different | 1,000 | 1,000 | 1,000 | 0 | 0 |" in comment
    assert "| amount | 1,000 | 100% |" in comment


def test_production_may_be_another_duckdb_file(tmp_path):
    outputs = {it: {"type": "duckdb", "path": f"{it}.duckdb"} for it in ("dev", "prod")}
    files = {
        "dbt_project.yml": FILES["dbt_project.yml"],
        "models/one.sql": "{{ config(unique_key='n') }} select 1 as n, '{{ target.name }}' as v",
    }
    project = new_project(tmp_path, outputs, files)
    project.env["VIRTUAL_ENV"] = str(tool("dbt", "dbt").parents[1])
    for target in ("prod", "dev"):
        project.run("dbt", "run", f"--target={target}")
    assert "| one | different | 1 | 1 | 1 | 0 | 0 |" in project.comment(
        "--prod-schema=main", status=1
    )
    shutil.copytree(tmp_path, other := tmp_path.with_name("other"))
    said = project.refusal(f"--project-dir={other}")
    assert "both this folder and the project's have a dev.duckdb" in said
