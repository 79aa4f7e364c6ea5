"""Tables in memory, and Google's reference engine for their SQL."""

import ctypes
import os
import re
from dataclasses import dataclass, field

import wasmtime
from google.protobuf.empty_pb2 import Empty
from google.protobuf.message import Message
from zetasql.core import wasm_client
from zetasql.core.exceptions import ServerError
from zetasql.wasi import get_wasm_path
from zetasql.wasi._pb2.zetasql.local_service import local_service_pb2 as rpc
from zetasql.wasi._pb2.zetasql.proto import options_pb2
from zetasql.wasi._pb2.zetasql.public import options_pb2 as language
from zetasql.wasi._pb2.zetasql.public.value_pb2 import ValueProto

# Only what BigQuery's reference documents, so that the engine refuses the rest.
FEATURES = """
    ANALYTIC_FUNCTIONS NUMERIC_TYPE BIGNUMERIC_TYPE JSON_TYPE INTERVAL_TYPE RANGE_TYPE GEOGRAPHY
    CIVIL_TIME SAFE_FUNCTION_CALL DATE_TIME_CONSTRUCTORS DATE_ARITHMETICS DECIMAL_ALIAS
    EXTENDED_DATE_TIME_SIGNATURES ADDITIONAL_STRING_FUNCTIONS ANNOTATION_FRAMEWORK COLLATION_SUPPORT
    ORDER_BY_IN_AGGREGATE SELECT_STAR_EXCEPT_REPLACE WITH_ON_SUBQUERY IS_DISTINCT QUALIFY
    ALLOW_DASHES_IN_TABLE_NAME NAMED_ARGUMENTS JSON_VALUE_EXTRACTION_FUNCTIONS
    JSON_STRICT_NUMBER_PARSING ENFORCE_MICROS_MODE_IN_INTERVAL_TYPE
"""
LANGUAGE = options_pb2.LanguageOptionsProto(
    product_mode=language.PRODUCT_EXTERNAL,
    enabled_language_features=[f"FEATURE_{name}" for name in FEATURES.split()],
    supported_statement_kinds=[
        f"RESOLVED_{kind}_STMT" for kind in ["QUERY", "INSERT", "UPDATE", "DELETE"]
    ],
)
OPTIONS = options_pb2.AnalyzerOptionsProto(
    language_options=LANGUAGE,
    # Not UTC, so that no query can rely on a project's default zone.
    default_timezone="Asia/Kolkata",
    prune_unused_columns=True,
)
MOST_CATALOGS = 16

registered = {}


class Refusal(Exception):
    def __init__(self, reason, message):
        super().__init__(message)
        self.reason = reason


@dataclass(eq=False)
class Table:
    """Each row has a cell for each column. A change makes a new table."""

    columns: list
    rows: list
    # What `tables.get` says beside the schema.
    metadata: dict = field(default_factory=dict)


class Client(wasm_client.WasmClient):
    """The package copies memory byte by byte."""

    def write_bytes(self, at, data):
        ctypes.memmove(self.address(at), data, len(data))

    def read_bytes(self, at, size):
        return ctypes.string_at(self.address(at), size)

    def address(self, at):
        return ctypes.addressof(self.memory.data_ptr().contents) + at % 2**32


def start(cache):
    """Compiling takes most of a minute, so its result is kept in this folder."""
    global client

    def compiled(engine, path):
        kept = f"{cache}/zetasql-{os.stat(path).st_mtime_ns}.cwasm"
        if not os.path.exists(kept):
            with open(path, "rb") as source, open(f"{kept}.{os.getpid()}", "wb") as out:
                out.write(wasmtime.Module(engine, source.read()).serialize())
            os.replace(out.name, kept)
        return wasmtime.Module.deserialize_file(engine, kept)

    wasmtime.Module.from_file = compiled
    client = Client(get_wasm_path())


def call(method, request, answer=None):
    answer = answer or getattr(rpc, f"{method.removesuffix('Catalog')}Response")
    try:
        return client.call_grpc_func(f"ZetaSqlLocalService_{method}", request, answer)
    except ServerError as error:
        raise Refusal("invalidQuery", error.message) from None


def bind(sql, find):
    """The SQL, with pairs of a name and its table. The engine reads no table in a schema."""
    request = rpc.ExtractTableNamesFromStatementRequest(
        sql_statement=sql, options=LANGUAGE
    )
    names = call("ExtractTableNamesFromStatement", request).table_name
    paths = sorted((list(it.table_name_segment) for it in names), key=len, reverse=True)
    tables = []
    for path in paths:
        is_alone = sum(it[-1] == path[-1] for it in paths) == 1
        name = path[-1] if is_alone else ".".join(path)
        if len(path) > 1:
            written = r"\.".join(f"(`{it}`|\\b{it}\\b)" for it in map(re.escape, path))
            sql = re.sub(written, f"`{name}`", sql)
        tables.append((name, find(".".join(path))))
    return sql, tuple(tables)


def catalog(tables):
    """The engine has 4 GB, so only the last few stay registered."""
    if tables not in registered and len(registered) == MOST_CATALOGS:
        oldest = registered.pop(next(iter(registered)))
        request = rpc.UnregisterRequest(registered_id=oldest)
        call("UnregisterCatalog", request, Empty)
    registered[tables] = (
        registered.pop(tables) if tables in registered else register(tables)
    )
    return registered[tables]


def register(tables):
    request = rpc.RegisterCatalogRequest()
    root = request.simple_catalog
    root.builtin_function_options.language_options.CopyFrom(LANGUAGE)
    for name, table in tables:
        root.table.add(name=name, column=table.columns)
        content = request.table_content[name].table_data
        content.SetInParent()
        for cells in table.rows:
            content.row.add(cell=cells)
    return call("RegisterCatalog", request).registered_id


def nodes(message, kind):
    """The messages of one kind, at any depth."""
    if message.DESCRIPTOR.name == f"Resolved{kind}Proto":
        yield message
    for described, value in message.ListFields():
        if described.message_type and "Resolved" in described.message_type.name:
            for child in [value] if isinstance(value, Message) else value:
                yield from nodes(child, kind)


def conjuncts(condition):
    call = next(nodes(condition, "FunctionCallBase"), None)
    is_call = condition.HasField("resolved_function_call_base_node")
    if is_call and call.function.name.endswith(":$and"):
        return [part for it in call.argument_list for part in conjuncts(it)]
    return [condition]


def check_partition_filters(statement, tables):
    """Each scan needs a predicate that has no column but the partition's."""
    tested = set()
    filters = [it.filter_expr for it in nodes(statement, "FilterScan")]
    for kind in ["UpdateStmt", "DeleteStmt"]:
        filters += [it.where_expr for it in nodes(statement, kind)]
    for part in [part for it in filters for part in conjuncts(it)]:
        columns = {it.column.column_id for it in nodes(part, "ColumnRef")}
        if len(columns) == 1 and not any(nodes(part, "SubqueryExpr")):
            tested |= columns
    for scan in nodes(statement, "TableScan"):
        table = dict(tables)[scan.table.name]
        if table.metadata.get("requirePartitionFilter"):
            name = table.metadata["timePartitioning"].get("field", "_PARTITIONTIME")
            columns = scan.parent.column_list
            if not any(it.name == name and it.column_id in tested for it in columns):
                raise Refusal(
                    "invalidQuery",
                    f"Cannot query over table '{scan.table.name}' without a filter over "
                    f"column(s) '{name}' that can be used for partition elimination",
                )


def check(sql, tables):
    """Refuses what BigQuery would refuse before it runs a statement."""
    request = rpc.AnalyzeRequest(
        sql_statement=sql, options=OPTIONS, registered_catalog_id=catalog(tables)
    )
    is_guarded = any(it.metadata.get("requirePartitionFilter") for _, it in tables)
    if is_guarded and not sql.startswith("INSERT"):
        check_partition_filters(call("Analyze", request).resolved_statement, tables)
    else:
        call("Analyze", request, Empty)


def describe(sql, tables):
    """A query's columns."""
    check(sql, tables)
    request = rpc.PrepareQueryRequest(
        sql=sql, options=OPTIONS, registered_catalog_id=catalog(tables)
    )
    prepared = call("PrepareQuery", request).prepared
    request = rpc.UnprepareQueryRequest(prepared_query_id=prepared.prepared_query_id)
    call("UnprepareQuery", request, Empty)
    return prepared.columns


def query(sql, tables):
    """The columns and the rows."""
    request = rpc.EvaluateQueryRequest(
        sql=sql, options=OPTIONS, registered_catalog_id=catalog(tables)
    )
    answer = call("EvaluateQuery", request)
    rows = [list(row.cell) for row in answer.content.table_data.row]
    return list(answer.prepared.columns), rows


def modify(sql, tables):
    """The table after a statement of a repair script. This build checks those, but runs only queries."""
    check(sql, tables)
    (name, table), *_ = tables
    names = [it.name.replace("\\", r"\\").replace("`", r"\x60") for it in table.columns]
    names = [f"`{it}`" for it in names]
    if insert := re.fullmatch(
        r"INSERT INTO \S+ \((.*?)\)\s+(SELECT .*)", sql, re.DOTALL
    ):
        typed = f"SELECT {insert[1]} FROM `{name}` WHERE FALSE UNION ALL {insert[2]}"
        columns, added = query(typed, tables)
        rows = list(table.rows)
        for cells in added:
            cells = {column.name: cell for column, cell in zip(columns, cells)}
            rows.append([cells.get(it.name, ValueProto()) for it in table.columns])
    else:
        change, test = re.fullmatch(
            r"((?:'[^']*'|[^'])*?) WHERE (.*)", sql, re.DOTALL
        ).groups()
        values = dict(re.findall(r"(`[^`]*`) = ((?:'[^']*'|[^',])*)", change))
        cells = ", ".join(f"IF({test}, {values.get(it, it)}, {it})" for it in names)
        kept = "TRUE" if values else f"({test}) IS NOT TRUE"
        _, rows = query(f"SELECT {cells} FROM `{name}` WHERE {kept}", tables)
    return Table(table.columns, rows, table.metadata)
