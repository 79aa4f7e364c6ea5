"""Writes pairs of datasets, `old` and `new`, into a folder. Each function is one pair."""

import decimal
import itertools
import os
import pathlib
import random
import struct
import uuid

import pyarrow as pa
import pyarrow.parquet as pq

decimal.getcontext().prec = 80
NAN, INF = float("nan"), float("inf")


def write(path, columns, **options):
    os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
    pq.write_table(pa.table(columns), path, **options)


def edges(type, *values):
    if pa.types.is_decimal(type):
        values = [decimal.Decimal(value) for value in values]
    if pa.types.is_temporal(type):
        counts = pa.int32() if type.bit_width == 32 else pa.int64()
        return pa.array([*values, None], counts).cast(type)
    return pa.array([*values, None], type)


def cross(pairs):
    """A column for each pair of types, with every pair of their values.

    A row has values in one column only, so that doubt about another cannot hide a wrong verdict.
    """
    cells = [
        (name, indices)
        for name, (a, b) in pairs.items()
        for indices in itertools.product(range(len(a)), range(len(b)))
    ]
    ids = list(range(len(cells)))
    random.Random(1).shuffle(ids)
    for side, path in enumerate(["old", "new"]):
        columns = {"id": ids}
        for name, arrays in pairs.items():
            picks = [at[side] if own == name else None for own, at in cells]
            columns[name] = arrays[side].take(pa.array(picks, pa.int32()))
        write(path, columns)
    return list(pairs)


def named(types, *pairs):
    """The pairs that words such as `long_double` name."""
    pairs = pairs or [f"{name}_{name}" for name in types]
    return {pair: [types[name] for name in pair.split("_")] for pair in pairs}


SINGLE = struct.unpack("f", struct.pack("f", 0.1))[0]
FLOATS = [
    0.0,
    -0.0,
    1.0,
    1.01,
    1.02,
    -1.0,
    0.1,
    0.11,
    0.3,
    100.0,
    101.0,
    2e-3,
    1e-5,
    NAN,
    INF,
    -INF,
]
TEN = "12345678901234567890.123456789012345678"
NUMBERS = {
    "flag": edges(pa.bool_(), False, True),
    "byte": edges(pa.uint8(), 0, 1, 100, 101, 255),
    "int": edges(pa.int32(), 0, 1, -1, 100, 101, 102, 16777217, -(2**31)),
    "long": edges(
        pa.int64(), 0, 1, -1, 100, 101, 2**53, 2**53 + 1, 2**63 - 1, -(2**63)
    ),
    "huge": edges(pa.uint64(), 0, 1, 2**63 - 1, 2**63, 2**64 - 1),
    "cents": edges(
        pa.decimal128(12, 2),
        "0",
        "1",
        "1.01",
        "1.02",
        "-1",
        "0.1",
        "0.11",
        "100",
        "101",
    ),
    "fine": edges(
        pa.decimal128(38, 18),
        *[
            "0",
            "1",
            "1.01",
            "1.010000000000000001",
            "0.1",
            "0.30000000000000004",
            "0.002",
        ],
        *[TEN, TEN[:-1] + "9", "-" + TEN, "-" + TEN[:-1] + "9"],
    ),
    "wide": edges(
        pa.decimal128(38, 0), "0", "1", "9" * 38, "-" + "9" * 38, "9" * 37 + "8"
    ),
    "exact": edges(pa.decimal128(38, 30), "0.1", SINGLE, "0.5"),
    "float": edges(
        pa.float32(), *FLOATS, 16777216.0, 1234567.9, 3.4028235e38, 1e-45, 7.038531e-26
    ),
    "double": edges(
        pa.float64(),
        *FLOATS,
        *[SINGLE, 0.1 + 0.2, 2.0**53, 1234567.9, 1e23, 5e-324, 1e-45, 7.038531e-26],
        *[1.7976931348623157e308, -1.7976931348623157e308],
    ),
    "text": edges(
        pa.string(),
        *[
            "0",
            "-0",
            "1",
            "1.0",
            "1.010",
            "1.02",
            "01",
            "1\n",
            " 1",
            "1e2",
            "0.1",
            "0.10000000000000001",
        ],
        *["9007199254740993", "true", "T", "false", "NaN", "", "١"],
    ),
}

DAY, END = 86_400, 2**63 - 1
TIMES = {
    "date": edges(
        pa.date32(), 0, 1, -1, 19_000, -719_162, 2_932_896, 2**31 - 1, 1 - 2**31
    ),
    "milli": edges(pa.timestamp("ms"), 0, 1, 2, -1, 2000, 2001, DAY * 1000),
    "micro": edges(
        pa.timestamp("us"),
        *[0, 1, 499, 500, 999, 1000, 1499, 1500, -1, -500, -501, 2_000_000, 2_000_001],
        *[DAY * 10**6, -719_162 * DAY * 10**6, END, -END],
    ),
    "zoned": edges(pa.timestamp("us", "UTC"), 0, 1, 1000, -1, DAY * 10**6, END),
    "nano": edges(
        pa.timestamp("ns"),
        0,
        1,
        499,
        500,
        1000,
        -1,
        -501,
        2 * 10**9 + 1,
        DAY * 10**9,
        END,
    ),
    "clock": edges(pa.time32("ms"), 0, 1, 2000, 2001),
    "watch": edges(pa.time64("us"), 0, 499, 500, 1000, 2_000_000, 2_000_001),
    "text": edges(
        pa.string(),
        *["1970-01-01", "1970-01-02", "1970-1-2", "1970-02-30", "1970-01-01 00:00:00"],
        *[
            "1970-01-01T00:00:00.001Z",
            "1970-01-01 01:00:00+01:00",
            "1970-01-01 00:00:00.000000001",
        ],
        *["infinity", "epoch", "1970"],
    ),
}

UUID = uuid.UUID("0a0b0c0d-0000-4000-8000-00000000000f")
POINT = [("x", pa.int32()), ("a b", pa.string())]
POINTS = [{"x": 1, "a b": "a"}, {"x": 1, "a b": "A"}, {"x": None, "a b": None}]
MAPS = [[], [("a", 1), ("b", 2)], [("b", 2), ("a", 1)], [("a", None)], [("a", 1)]]
OTHERS = {
    "text": edges(
        pa.string(),
        "",
        "a",
        "A",
        "a ",
        "é",
        "e\u0301",
        "a\0",
        str(UUID).upper(),
        UUID.hex,
        "[1]",
    ),
    "bytes": edges(pa.binary(), b"", b"\0", b"\xff", b"a", UUID.bytes),
    "uuid": edges(pa.uuid(), UUID.bytes, bytes(16)),
    "json": edges(pa.json_(), '{"a":1,"b":2}', '{"b":2.0, "a":1}', "[1]", "null", "{"),
    "none": pa.nulls(1),
    "ints": edges(pa.list_(pa.int32()), [], [1, 2], [2, 1], [1, None], [None]),
    "longs": edges(pa.list_(pa.int64()), [], [1, 2], [1, None], [2**40]),
    "floats": edges(pa.list_(pa.float64()), [0.0], [-0.0], [NAN], [0.3], [0.1 + 0.2]),
    "point": edges(pa.struct(POINT), *POINTS),
    "turned": edges(pa.struct(POINT[::-1]), *POINTS),
    "map": edges(pa.map_(pa.string(), pa.int32()), *MAPS),
    "maps": edges(
        pa.list_(pa.map_(pa.string(), pa.int64())), MAPS[:2], MAPS[:3:2], [None]
    ),
}


def plain():
    numbers = ["flag", "byte", "int", "long", "huge", "cents", "float", "double"]
    return cross(
        named(
            NUMBERS,
            *[f"{it}_{it}" for it in numbers],
            "flag_int",
            "int_long",
            "long_huge",
            "cents_long",
        )
        | named(
            TIMES,
            "date_date",
            "micro_micro",
            "nano_nano",
            "date_micro",
            "zoned_micro",
            "watch_watch",
        )
        | named(OTHERS, "text_text", "bytes_bytes", "uuid_uuid")
    )


def numbers():
    pairs = """long_long huge_int cents_cents fine_fine wide_wide wide_fine cents_fine flag_cents float_float
        double_double float_double double_float double_cents cents_float fine_double float_exact long_double
        flag_double text_long cents_text text_double float_text text_flag"""
    return cross(named(NUMBERS, *pairs.split()))


def times():
    pairs = """date_date micro_micro milli_micro micro_milli nano_micro milli_nano zoned_nano date_zoned
        nano_date clock_watch text_date micro_text text_nano"""
    return cross(named(TIMES, *pairs.split()))


def others():
    pairs = """json_json json_text uuid_bytes text_uuid none_none none_ints text_none ints_ints ints_longs
        floats_floats point_point point_turned map_map maps_maps"""
    return cross(named(OTHERS, *pairs.split()))


def near_misses(seed, family):
    """Random values in random pairs of types, each against itself or one that is just beside it."""
    rng = random.Random(seed)

    def as_number(type):
        if pa.types.is_decimal(type):
            step = decimal.Decimal(1).scaleb(-type.scale)
            return lambda it: pa.array([it.quantize(step)], type)
        convert = {pa.int64(): int, pa.string(): "{:f}".format}.get(type, float)
        return lambda it: pa.array([convert(it)], type)

    def as_time(type):
        per_second = {"ms": 10**3, "us": 10**6, "ns": 10**9}[type.unit]
        return lambda it: pa.array([int(it * per_second)], pa.int64()).cast(type)

    if family == "numbers":
        names = ["long", "cents", "fine", "float", "double", "text"]
        kinds = [as_number(NUMBERS[name].type) for name in names]
    else:
        kinds = [as_time(TIMES[name].type) for name in ["milli", "micro", "nano"]]
    sides = {"old": {"id": list(range(300))}, "new": {"id": list(range(300))}}
    # Each row has a value in one column only, as in `cross`.
    for column in range(10):
        old, new = rng.choice(kinds[:5]), rng.choice(kinds)
        cells = {"old": [], "new": []}
        for row in range(300):
            value = decimal.Decimal(rng.randint(-(10**9), 10**9))
            value = value.scaleb(-rng.choice([0, 2, 3, 6, 9]))
            gap = decimal.Decimal(rng.choice([0, 0, 1, -1, 2, 5]))
            gap = gap.scaleb(-rng.choice([0, 2, 3, 6, 9, 18]))
            for side, cell in [("old", old(value)), ("new", new(value + gap))]:
                is_own = row % 10 == column
                cells[side].append(cell if is_own else pa.nulls(1, cell.type))
        for side, columns in sides.items():
            columns[f"c{column}"] = pa.concat_arrays(cells[side])
    for side, columns in sides.items():
        write(side, columns)
    return [f"c{column}" for column in range(10)]


def repeats(seed):
    """Few keys and few values, so that keys repeat, with twins among their rows."""
    rng = random.Random(seed)
    pools = {
        "region": [None, "", "a", "é", "\uffff", "🙂"],
        "number": [None, NAN, -0.0, 0.0, -1.5, 2.0, 10.0],
        "amount": [None, 1, 2, 3],
        "note": [None, "x", "y"],
        "tags": [None, [10], [9]],
    }
    for path, type in [("old", pa.int32()), ("new", pa.int64())]:
        columns = {name: rng.choices(pool, k=110) for name, pool in pools.items()}
        columns["amount"] = pa.array(columns["amount"], type)
        columns["share"] = columns["amount"].cast(
            pa.float64() if path == "old" else type
        )
        write(path, columns)


def folders():
    """Partitions and schemas that evolve, against a file in which the partitions are typed."""
    days = {
        "2024-01-01": 19_723,
        "2024-01-02": 19_724,
        "__HIVE_DEFAULT_PARTITION__": None,
    }
    shops = {"a%2Fb": "a/b", "100%25": "100%", "x [1] é": "x [1] é", "%2541": "%41"}
    rows = {"id": [], "day": [], "shop": [], "Total": [], "it's `late`": []}
    for at, (day, shop) in enumerate(itertools.product(days, shops)):
        columns = {
            "id": pa.array([1, 2], pa.int32() if at % 2 else pa.int64()),
            "Total": [at, 7],
        }
        late = {"it's `late`": ["x", None]} if at > 5 else {}
        write(
            f"old/day={day}/shop={shop}/part-0.parquet",
            columns | late | {"dropped": [0, 0]},
        )
        for id, total in [(1, at + at % 2), (2 + at // 10, 7)]:
            for name, value in zip(rows, [id, days[day], shops[shop], total, None]):
                rows[name].append(value)
    rows["day"] = pa.array(rows["day"], pa.int32()).cast(pa.date32())
    write("new", rows | {"added": rows["id"]})


def empty():
    write("old", {"id": pa.array([], pa.int64()), "v": pa.array([], pa.string())})
    write("new", {"id": [2, 1], "v": ["b", None]})


def faulty():
    ids = range(1, 5001)
    write("old", {"id": list(ids), "v": list(ids)})
    kept = [id for id in ids if not 1200 < id <= 1300]
    write("new", {"id": kept, "v": [id * 100 for id in kept]})


def unfit():
    """Each file or folder is one that Spark would read otherwise than rowdrift."""
    write("plain", {"id": [1], "v": [1]})
    write("text", {"id": ["01"], "v": [1]})
    write("duration", {"id": [1], "v": pa.array([1], pa.duration("s"))})
    write("list", {"id": [1], "v": [[1]]})
    write("floats", {"id": [1], "v": [[1.5]]})
    write("escaped/v=%C3%A9/part", {"id": [1]})
    write("twice/v=1/w=1/part", {"id": [1], "v": [2]})
    write("uneven/v=1/part", {"id": [1]})
    write("uneven/part", {"id": [2]})
    for unit in ["ms", "ns"]:
        write(f"units/{unit}", {"id": [1], "v": pa.array([1], pa.timestamp(unit))})
    for name, type in [("float", pa.float64()), ("unsigned", pa.uint32())]:
        write(f"signs/{name}", {"id": [1], "v": pa.array([2**32 - 1], type)})
    write("stored/v=2/part", {"id": [1], "v": [1]})
    unpacked = {
        "compression": "none",
        "use_dictionary": False,
        "write_statistics": False,
    }
    write("rotten", {"id": [1], "v": ["sound"]}, write_page_checksum=True, **unpacked)
    rotten = pathlib.Path("rotten")
    rotten.write_bytes(rotten.read_bytes().replace(b"sound", b"round"))
    dated = pa.table({"id": [1], "v": pa.array([1], pa.date32())})
    pq.write_table(
        dated.replace_schema_metadata({"org.apache.spark.version": "2.4.8"}), "legacy"
    )
    write("_hidden", {"id": [1], "v": [1]})
    with open("rows.csv", "w") as file:
        file.write("id,v\n1,1\n")


def serve(folder, function, *arguments):
    os.chdir(folder)
    return globals()[function](*arguments)
