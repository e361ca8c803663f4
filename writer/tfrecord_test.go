package writer

import (
	"strings"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/memory"

	"github.com/img2dataset-go/img2dataset-go/test/kit/testenv"
)

// readExamples reads the records with TensorBoard, which checks their checksums,
// and parses them with Google's protobuf library.
const readExamples = `
import sys
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from tensorboard.compat.tensorflow_stub import errors, pywrap_tensorflow

file = descriptor_pb2.FileDescriptorProto(name="example.proto", syntax="proto3")
def message(name, label, *fields):
    added = file.message_type.add(name=name)
    for number, (field, kind) in enumerate(fields, 1):
        added.field.add(name=field, number=number, label=label, **({"type_name": kind} if type(kind) is str else {"type": kind}))
ONE, MANY, FLOAT, INT64, STRING, BYTES = 1, 3, 2, 3, 9, 12
message("Bytes", MANY, ("value", BYTES))
message("Floats", MANY, ("value", FLOAT))
message("Ints", MANY, ("value", INT64))
message("Feature", ONE, ("bytes", "Bytes"), ("floats", "Floats"), ("ints", "Ints"))
message("Entry", ONE, ("key", STRING), ("value", "Feature"))
message("Features", MANY, ("feature", "Entry"))
message("Example", ONE, ("features", "Features"))
pool = descriptor_pool.DescriptorPool()
pool.Add(file)
Example = message_factory.GetMessageClass(pool.FindMessageTypeByName("Example"))

reader, examples = pywrap_tensorflow.PyRecordReader_New(sys.argv[1]), []
try:
    while reader.GetNext() or True:
        entries = Example.FromString(reader.record()).features.feature
        examples.append({e.key: (kind.name, *values.value) for e in entries for kind, values in e.value.ListFields()})
        assert len(examples[-1]) == len(entries)
except errors.OutOfRangeError:
    pass
`

func TestTensorBoardReadsTFRecord(t *testing.T) {
	schema := arrow.NewSchema([]arrow.Field{
		nullable("id", arrow.PrimitiveTypes.Int64), nullable("safe", arrow.FixedWidthTypes.Boolean),
		nullable("score", arrow.PrimitiveTypes.Float64), nullable("boxes", arrow.ListOf(arrow.ListOf(arrow.PrimitiveTypes.Float32))),
		nullable("tags", arrow.ListOf(arrow.BinaryTypes.String)), nullable("txt", arrow.BinaryTypes.String),
		nullable("place", arrow.StructOf(nullable("x", arrow.PrimitiveTypes.Int8))),
		nullable("caption", arrow.BinaryTypes.String), nullable("url", arrow.BinaryTypes.String),
	}, nil)
	record, _, err := array.RecordFromJSON(memory.DefaultAllocator, schema, strings.NewReader(`[
		{"id": -5, "safe": true, "score": 0.5, "boxes": [[0, 0.25], [1]], "tags": ["a", null], "txt": "t", "place": {"x": 1}, "caption": "é", "url": "u"},
		{"url": "fails"},
		{"id": 0, "boxes": [], "url": "v"}]`))
	check(t, err)
	d := onDisk(t)
	commit(t, d, shardOf(tfrecordFormat, record, "a"))
	testenv.Python(t, readExamples+`
import hashlib
picture, empty = b"a picture 0;" * 20, ("bytes", b"")
first, second = examples
assert first == dict(jpg=("bytes", picture), txt=("bytes", "é".encode()), id=("ints", -5), safe=("ints", 1),
    score=("floats", 0.5), boxes=("floats", 0, 0.25, 1), tags=("bytes", b"a", b""), place=("bytes", b'{"x": 1}'),
    caption=("bytes", "é".encode()), url=("bytes", b"u"), key=("bytes", b"000020000"), status=("bytes", b"success"),
    error_message=empty, width=("ints", 256), height=("ints", 128), original_width=("ints", 500),
    original_height=("ints", 250), exif=("bytes", '{"Image Make": "Zeiß"}'.encode()),
    sha256=("bytes", hashlib.sha256(picture).hexdigest().encode())), first
assert [second[name] for name in ("key", "id", "score", "boxes", "txt")] == [
    ("bytes", b"000020002"), ("ints", 0), empty, ("floats",), empty], second
`, d.store.Location("00002.tfrecord"))
}
