package writer

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/ipc"
	"github.com/apache/arrow/go/v17/arrow/memory"
	"pgregory.net/rapid"

	"github.com/img2dataset-go/img2dataset-go/test/kit/testenv"
)

// everyType makes a column of each Arrow type, with what KEY.json should hold.
const everyType = `
import base64, datetime as dt, json, sys
from decimal import Decimal as D
import numpy as np, pyarrow as pa, pyarrow.parquet as pq
nan, inf = float("nan"), float("inf")
columns = {}
def add(name, kind, values, want=None):
    columns[name] = (values if kind is None else pa.array(values, kind), want or values)
add("null", pa.null(), [None, None, None])
add("bool", pa.bool_(), [True, None, False])
for bits in 8, 16, 32, 64:
    add(f"int{bits}", getattr(pa, f"int{bits}")(), [-2**(bits-1), None, 2**(bits-1) - 1])
    add(f"uint{bits}", getattr(pa, f"uint{bits}")(), [0, None, 2**bits - 1])
add("half", None, pa.array(np.array([-1.5, inf, 2**-24], "float16")), [-1.5, None, 2**-24])
add("float", pa.float32(), [0.1, nan, -inf], [float(np.float32(0.1)), None, None])
add("double", pa.float64(), [1e-5, 1e16, -0.0])
add("decimal", pa.decimal128(30, 3), [D("-0.005"), None, D("123456789012345678901234567.891")])
add("decimal256", pa.decimal256(50, 0), [D(10**45), None, D(-1)], [10**45, None, -1])
for kind in pa.string(), pa.large_string(), pa.string_view():
    add(str(kind), kind, ["", None, 'a "long" one\\\x00\x7f\u2028 é 🔨'])
for kind in pa.binary(), pa.large_binary(), pa.binary_view(), pa.binary(2):
    add(str(kind), kind, [b"\xff\x00", None, b"ab"], ["/wA=", None, "YWI="])
for kind in pa.date32(), pa.date64():
    add(str(kind), kind, [dt.date(1969, 12, 31), None, dt.date(2024, 2, 29)], ["1969-12-31", None, "2024-02-29"])
for kind in pa.time32("s"), pa.time32("ms"), pa.time64("us"), pa.time64("ns"):
    add(str(kind), kind, [dt.time(0), None, dt.time(23, 59, 1)], ["00:00:00", None, "23:59:01"])
for unit in "s", "ms", "us", "ns":
    add("at " + unit, pa.timestamp(unit), [dt.datetime(1960, 1, 2, 3, 4, 5), None, 0], ["1960-01-02T03:04:05", None, "1970-01-01T00:00:00"])
add("zoned", pa.timestamp("ns", "Asia/Tokyo"), [1, None, 10**9], ["1970-01-01T00:00:00.000000001Z", None, "1970-01-01T00:00:01Z"])
add("duration", pa.duration("ms"), [5, None, -7])
for make in pa.list_, pa.large_list, pa.list_view, pa.large_list_view:
    add(make.__name__, make(pa.int64()), [[1, None], None, []])
add("fixed", pa.list_(pa.string(), 2), [["a", None], None, ["b", "c"]])
add("boxes", pa.list_(pa.list_(pa.float64(), 2)), [[[0.5, nan], [1.0, 2.0]], [], [None]], [[[0.5, None], [1.0, 2.0]], [], [None]])
add("struct", pa.struct({"a": pa.int8(), 'b"': pa.list_(pa.string())}), [{"a": 1, 'b"': ["x"]}, None, {"a": None, 'b"': None}])
add("structs", pa.list_(pa.struct({"a": pa.float64()})), [[{"a": 1.5}, None], None, [{"a": None}]])
add("map", pa.map_(pa.string(), pa.int32()), [[("k", 1), ("l", None)], None, []], [[["k", 1], ["l", None]], None, []])
add("dictionary", pa.dictionary(pa.int8(), pa.string()), ["x", None, "x"])
add("runs", pa.run_end_encoded(pa.int32(), pa.int64()), [7, 7, None])
add("empty struct", pa.struct([]), [{}, None, {}], ["{}", None, "{}"])
sides = pa.array([0, 1, 1], pa.int8())
add("sparse", None, pa.UnionArray.from_sparse(sides, [pa.array([1, 2, 3]), pa.array(["a", None, ""])]), ["1", None, ""])
add("dense", None, pa.UnionArray.from_dense(sides, pa.array([0, 0, 1], pa.int32()), [pa.array([1]), pa.array([None, "b"])]), ["1", None, "b"])
add("interval", pa.month_day_nano_interval(), [(1, 2, 3), None, None], ['{"months":1,"days":2,"nanoseconds":3}', None, None])
add("url", pa.string(), ["u", None, ""])
table = pa.table({name: column for name, (column, _) in columns.items()})
`

func TestEveryArrowType(t *testing.T) {
	input := filepath.Join(t.TempDir(), "input.arrow")
	testenv.Python(t, everyType+`
with pa.ipc.new_file(sys.argv[1], table.schema) as writer:
    writer.write_table(table)`, input)
	file := must(os.Open(input))
	defer file.Close() //nolint:errcheck // only read
	record := must(must(ipc.NewFileReader(file)).Record(0))

	var folder string
	for _, format := range realFormats {
		shard := shardOf(format, record, "a")
		shard.Outcome = func(int) (Outcome, error) { return testOutcome(0, "a"), nil }
		want := cleanRun(t, shard)
		d := onDisk(t)
		shard.Records = inBatches(record, 1)
		commit(t, d, shard)
		wantSame(t, content(t, d), want)
		commit(t, d, again(read(t, d, true)))
		wantSame(t, content(t, d), want)
		if format == filesFormat {
			folder = d.Location()
		}
	}
	testenv.Python(t, everyType+`
def refuse(constant):
    raise ValueError(constant)
for row in range(3):
    text = open(f"{sys.argv[1]}/00002/00002000{row}.json").read()
    got, exact = json.loads(text, parse_constant=refuse), json.loads(text, parse_float=D)
    for name, (_, want) in columns.items():
        value = (exact if name == "decimal" else got)[name]
        assert repr(value) == repr(want[row]), (name, row, value, want[row])
saved = pq.read_table(sys.argv[1] + "/00002.parquet")
for name, (column, want) in columns.items():
    if name in ("duration", "empty struct", "sparse", "dense", "interval"):
        assert saved[name].to_pylist() == want, name
    elif name == "zoned":
        assert saved[name].cast(column.type).chunk(0) == column
    else:
        assert repr(saved[name].to_pylist()) == repr(column.to_pylist()), (name, saved[name], column)
`, folder)
}

func TestQuotedTextIsJSON(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.String().Draw(t, "start") + string(rapid.SliceOf(rapid.Byte()).Draw(t, "bytes"))
		var got string
		if err := json.Unmarshal(appendQuoted(nil, text), &got); err != nil || got != string([]rune(text)) {
			t.Fatalf("%q came back as %q, %v", text, got, err)
		}
	})
}

func TestBrokenTextIsMended(t *testing.T) {
	d := onDisk(t)
	shard := shardOf(filesFormat, texts([]string{"caption", "url"}, []string{"caf\xe9\xe9", "u"}), "a")
	shard.Layout.ResponseDetails = true
	shard.Outcome = func(int) (Outcome, error) {
		return Outcome{Status: Success, FinalURL: "v", HTTPStatus: 200, ContentType: "\xff", Size: 1 << 40}, nil
	}
	commit(t, d, shard)
	files := content(t, d)
	if got := files["00002/000020000.txt"]; got != "caf\uFFFD\uFFFD" {
		t.Errorf("the caption is %q", got)
	}
	const tail = `"sha256": null, "final_url": "v", "http_status": 200, "content_type": "\ufffd", "content_size": 1099511627776 }`
	if got := strings.Join(strings.Fields(files["00002/000020000.json"]), " "); !strings.HasSuffix(got, tail) {
		t.Errorf("the metadata is %s", got)
	}
	commit(t, d, again(read(t, d, true)))
	wantSame(t, content(t, d), files)
}

func TestCaptionOfAnyType(t *testing.T) {
	for want, kind := range map[string]arrow.DataType{
		`7`: arrow.PrimitiveTypes.Int64, `2.5`: arrow.PrimitiveTypes.Float32, `["a", "b"]`: arrow.ListOf(arrow.BinaryTypes.String),
	} {
		schema := arrow.NewSchema([]arrow.Field{nullable("caption", kind), nullable("url", arrow.BinaryTypes.String)}, nil)
		record, _, err := array.RecordFromJSON(memory.DefaultAllocator, schema, strings.NewReader(fmt.Sprintf(`[{"caption": %s}]`, want)))
		check(t, err)
		if got := cleanRun(t, shardOf(filesFormat, record, "a"))["00002/000020000.txt"]; got != want {
			t.Errorf("the caption is %q, want %q", got, want)
		}
	}
}
