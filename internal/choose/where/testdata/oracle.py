"""Writes a table, and prints conditions with the rows that DuckDB or pandas keeps of it.

Usage: oracle.py TABLE.arrow SEED COUNT
"""

import datetime
import decimal
import json
import random
import sys
import warnings

import duckdb
import numpy as np
import pyarrow as pa

path, seed, count = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
rng = random.Random(seed)
pick = rng.choice
ROWS = 120
START = datetime.datetime(2021, 3, 1)
WORDS = ["cat", "Café", "a.gif", "agif", "b.png", "it's", "C:\\x", "line\none", " x ", "\tx", "100%", "a_b", "ALT", ""]
SHARES = [0.0, 0.1, 0.3, 0.5, 0.7, 1.1, -0.3, 3e-5]
HUGE = [2**53 + 1, 2**53 + 2, 2**63 - 1, -(2**63) + 1, -(2**53) - 3, -7, 13]
UNSIGNED = [2**64 - 1, 2**64 - 2, 2**63, 2**63 - 1, 3]
TIMES = [START + datetime.timedelta(hours=hours) for hours in (-24, -1, 0, 7.5, 8, 8.0001, 24, 800)]


def cells(values, kind, nulls=0.0):
    return pa.array([None if rng.random() < nulls else pick(values) for _ in range(ROWS)], kind)


table = pa.table(
    {
        "id": pa.array(range(ROWS)),
        "a": cells(range(-9, 12), pa.int64(), 0.3),
        "b": cells([3, 10, 11, 30, 33, -4], pa.int32(), 0.3),
        "n": cells(range(-5, 6), pa.int16()),
        "big": cells(HUGE, pa.int64()),
        "u": cells(UNSIGNED, pa.uint64()),
        "p": cells(SHARES, pa.float32(), 0.3),
        "x": cells([*SHARES, 2.0, 3.0, -7.0], pa.float64(), 0.2),
        "h": pa.array(np.array([pick(SHARES) for _ in range(ROWS)], np.float16)),
        "price": cells([decimal.Decimal(text) for text in ("0.10", "0.30", "3.00", "-1.10")], pa.decimal128(9, 2), 0.2),
        "ALT": cells(WORDS, pa.string(), 0.3),
        "url": cells(WORDS, pa.string()),
        "ok": cells([True, False], pa.bool_(), 0.3),
        "taken": cells(TIMES, pa.timestamp("us")),
        "seen": cells(TIMES, pa.timestamp("ms", "UTC"), 0.3),
        "born": cells([time.date() for time in TIMES], pa.date32(), 0.2),
        "ids": cells([[], [1, 2], [None, 3]], pa.list_(pa.int32()), 0.2),
        "fl": cells([[0.3], [0.1, 0.5]], pa.list_(pa.float32()), 0.2),
    }
)
with pa.ipc.new_file(path, table.schema) as file:
    file.write_table(table)


def some(make):
    return ", ".join(str(make()) for _ in range(rng.randint(1, 4)))


def small():
    return pick([*range(-4, 12), 30, 0.1, 0.3, 0.5, 1.1, 3.0, -0.3, "0.00002"])


def divisor():
    return pick([2, 3, 10, -4, "b"])


class Language:
    """Each form is a template, whose fields are drawn anew from the forms of their names."""

    def draw(self, name, depth):
        forms = self.forms[name]
        if callable(forms):
            return str(forms())
        template = pick(forms[:1] if depth <= 0 else forms)
        pieces = template.replace("}", "{").split("{")
        return "".join(self.draw(piece, depth - 1) if i % 2 else piece for i, piece in enumerate(pieces))


class SQL(Language):
    name = "sql"
    # Only SQL has the = that starts each condition.
    forms = {
        "condition": ["0 = id * 0 and ({test})"],
        "test": [
            "{number} {compare} {small}",
            "({test} {join} {test})",
            "({test} {join} {test})",
            "not ({test})",
            "({test}) is {maybe}null",
            "({test}) is {maybe}{truth}",
            "({test}) = {truth}",
            "coalesce({test}, {truth})",
            "coalesce(ok, {test})",
            "{number} {compare} {number}",
            "{number} is {maybe}null",
            "{number} {maybe}between {small} and {small}",
            "{number} {maybe}in ({smalls})",
            "a {maybe}in (b, n, {small})",
            "{wide} {compare} {huge}",
            "{wide} {maybe}in ({huge}, {huge}, {huge})",
            "{wide} % {divisor} {compare} {small}",
            "big {compare} u",
            "{text} {compare} {word}",
            "{text} {maybe}in ({word}, {word})",
            "{text} {maybe}{like} {wildcards}",
            "{search}({text}, {pattern})",
            "{affix}({text}, {word})",
            "{time} {compare} {when}",
            "{time} {maybe}between {when} and {when}",
            "{time} {maybe}in ({when}, {when})",
            "seen {compare} '2021-03-01 09:00:00+01:00'",
            "born {compare} {day}",
            "{time} {compare} born",
            "{small} {maybe}in {list}",
        ],
        "number": [
            "{column}",
            "{column}",
            "({number} {operator} {number})",
            "({number} {operator} {small})",
            "({number} / {divisor})",
            "({number} % {divisor})",
            "mod({number}, {divisor})",
            "(a % n)",
            "abs({number})",
            "(- {number})",
            "{choice}({number}, {number})",
            "{choice}({number}, {number}, {small})",
            "length({text})",
            "len({list})",
        ],
        "text": ["{words}", "{words}", "{rewrite}({text})", "coalesce({text}, {word})"],
        "time": ["taken", "seen", "coalesce(seen, taken)", "greatest(seen, taken)"],
        "column": lambda: pick(["a", "b", "n", "p", "x", "price", '"a"', '"p"']),
        "words": lambda: pick(["ALT", "url", '"ALT"']),
        "word": lambda: "'" + pick(WORDS).replace("'", "''") + "'",
        "wildcards": lambda: pick(
            ["'%.gif'", "'_a%'", "'CAF_'", "'%\\%' escape '\\'", "'a!_b' escape '!'", "'C:\\x'", "'%e_o%'"]
        ),
        "pattern": lambda: pick([r"'\.gif$'", r"'\\x'", r"'\bcat\b'", r"'e\no'", "'a|b'", r"'\d+%'"]),
        "join": lambda: pick(["and", "or", "AND", "OR"]),
        "compare": lambda: pick(["=", "==", "<>", "!=", "<", "<=", ">", ">="]),
        "maybe": lambda: pick(["", "not "]),
        "truth": lambda: pick(["true", "false"]),
        "like": lambda: pick(["like", "ilike"]),
        "search": lambda: pick(["regexp_matches", "regexp_full_match"]),
        "affix": lambda: pick(["starts_with", "ends_with", "contains"]),
        "rewrite": lambda: pick(["lower", "upper", "trim"]),
        "choice": lambda: pick(["coalesce", "least", "greatest"]),
        "list": lambda: pick(["ids", "fl"]),
        "day": lambda: pick(["'2021-03-01'", "'2021-3-2'", "date '2021-02-28'"]),
    }

    def __init__(self):
        self.connection = duckdb.connect(config={"threads": 1})
        self.connection.execute("set TimeZone = 'UTC'")
        self.connection.register("source", table.drop_columns("h"))
        self.connection.execute("create table t as from source")

    def keeps(self, condition):
        return [row[0] for row in self.connection.execute(f"select id from t where {condition} order by id").fetchall()]


class Pandas(Language):
    """The columns with nulls have pandas' nullable types, in which a null is neither true nor false."""

    name = "pandas"
    # Only pandas has the method that starts each condition.
    forms = {
        "condition": ["id.notna() & ({test})"],
        "test": [
            "{number} {compare} {small}",
            "(({test}) {join} ({test}))",
            "(({test}) {join} ({test}))",
            "{negate}({test})",
            "({test}).fillna({truth})",
            "({test}) == {truth}",
            "ok & ({test})",
            "{small} < {number} <= {small}",
            "{number} {compare} {column}",
            "{column}.{missing}()",
            "{column}.between({small}, {small})",
            "n.isin([{smalls}])",
            "n {maybe}in [{smalls}]",
            "h {compare} {small}",
            "{wide} {compare} {huge}",
            "big % {divisor} {compare} {small}",
            "u % 10 {compare} {small}",
            "{text} {order} {word}",
            "url {compare} {word}",  # pandas makes == on a text into isin, for which a null is false
            "url {maybe}in [{word}, {word}]",
            "{text}.str.{search}({pattern}{switch})",
            "{text}.str.contains({word}, regex=False)",
            "{text}.str.{affix}({word})",
            "taken {order} {when}",  # with ==, pandas does not read the text as a time
            "seen.{missing}()",
        ],
        "number": [
            "{column}",
            "{column}",
            "({number} {operator} {number})",
            "({number} {operator} {small})",
            "({number} / {divisor})",
            "({number} % {divisor})",
            "{column}.mod({divisor})",
            "{column}.abs()",
            "(- {number})",
            "{column}.fillna(0)",
            "p.fillna(0.3)",
            "a.fillna(b)",
            "{text}.str.len()",
        ],
        "text": ["{words}", "{words}", "{text}.str.{rewrite}()", "ALT.fillna({word})"],
        "column": lambda: pick(["a", "b", "p", "x", "`a`"]),
        "words": lambda: pick(["ALT", "url"]),
        "word": lambda: pick([repr, lambda word: json.dumps(word, ensure_ascii=False)])(pick(WORDS)),
        "pattern": lambda: pick(
            [r"'\\.gif$'", r"'\.gif$'", r"r'\.gif$'", r"'\\\\x'", r"r'\bcat\b'", r"'e\no'", '"ALT"', "'CAT|b'"]
        ),
        "switch": lambda: pick(["", ", na=False", ", na=True", ", case=False"]),
        "join": lambda: pick(["and", "or", "&", "|"]),
        "order": lambda: pick(["<", "<=", ">", ">="]),
        "negate": lambda: pick(["not ", "~"]),
        "compare": lambda: pick(["==", "!=", "<", "<=", ">", ">="]),
        "maybe": lambda: pick(["", "not "]),
        "truth": lambda: pick(["True", "False"]),
        "missing": lambda: pick(["isna", "notna", "isnull", "notnull"]),
        "search": lambda: pick(["contains", "match", "fullmatch"]),
        "affix": lambda: pick(["startswith", "endswith"]),
        "rewrite": lambda: pick(["lower", "upper", "strip"]),
    }

    def __init__(self):
        nullable = {
            "a": "Int64",
            "b": "Int64",
            "p": "Float32",
            "x": "Float64",
            "ok": "boolean",
            "ALT": "string",
            "url": "string",
        }
        self.frame = table.to_pandas().astype(nullable)

    def keeps(self, condition):
        return self.frame.query(condition, engine="python")["id"].tolist()


SHARED = {
    "small": small,
    "smalls": lambda: some(small),
    "divisor": divisor,
    "operator": lambda: pick("+-*"),
    "wide": lambda: pick(["big", "u"]),
    "huge": lambda: pick(HUGE + UNSIGNED),
    "when": lambda: pick(
        ["'2021-03-01'", "'2021-03-01T08:00:00'", "'2021-03-01 08:00:00'", "'2021-3-2'", "'2021-03-01 07:30'"]
    ),
}

warnings.simplefilter("ignore")
for language in (SQL(), Pandas()):
    language.forms.update(SHARED)
    for _ in range(count):
        condition = language.draw("condition", rng.randint(2, 5))
        try:
            rows = language.keeps(condition)
        except (duckdb.Error, TypeError, AttributeError, NotImplementedError, OverflowError):
            rows = None  # the engine does not take it
        print(json.dumps({"language": language.name, "condition": condition, "rows": rows}))
