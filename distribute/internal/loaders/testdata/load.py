"""Loads the datasets that datasets_test.go makes, whole and as streams."""

import datetime
import os
import sys
from typing import Any

root, odd_name = sys.argv[1:]
os.environ.update(HF_HOME=root + "/cache", HF_HUB_OFFLINE="1", USE_TORCH="0")


def load(name: str, streaming: bool) -> list[dict[str, Any]]:
    import datasets  # it reads the environment

    print("loading", name, "as a stream" if streaming else "whole")
    datasets.disable_progress_bars()
    splits = datasets.load_dataset(f"{root}/{name}", streaming=streaming)
    assert list(splits) == ["train"]
    return list(splits["train"])


def check_gaps(streaming: bool) -> None:
    for form, column in ("webdataset", "jpg"), ("parquet", "jpg"), ("files", "image"), ("imagefolder", "image"):
        samples = load("gaps/" + form, streaming)
        assert [s[column].size for s in samples] == [(10, 8)] * 4, samples
    assert [s["label"] for s in samples] == [0, 0, 1, 1]
    assert [s["caption"] for s in load("gaps/tfrecord", streaming)] == ["a", "b", "a", "b"]


def check_types(streaming: bool) -> None:
    in_tar = [s["json"] for s in load("types/webdataset", streaming)]
    in_table = load("types/parquet", streaming)
    for rows in in_tar, in_table:
        assert len(rows) == 7 and rows[0]["uint64"] is None and rows[0]["boxes"] is None
        last = rows[6]
        assert [float(last[name]) for name in list(last)[:13]] == [7] * 13, last
        assert (last["no"], last[odd_name], last["status"]) == (True, "x", "success")
        assert last["boxes"] == [[0.5, None], []] and last["faces"] == [{"name": "n", "dtype": [1]}]
    assert [in_tar[6][name] for name in ("pair", "day", "map")] == ["/wA=", "2024-02-29", [["k", 1]]], in_tar[6]
    assert [in_table[6][name] for name in ("pair", "day")] == [b"\xff\0", datetime.date(2024, 2, 29)]
    assert in_table[6]["zoned"].isoformat() == "2024-02-29T01:02:03+00:00" and in_table[6]["jpg"].size == (10, 8)


def check_extended(streaming: bool) -> None:
    in_tar = [s["json"] for s in load("extended/webdataset", streaming)]
    for rows in in_tar, load("extended/parquet", streaming):
        got = [[row[name] for name in ("id", "score", "old", "caption")] for row in rows]
        assert got == [["1", 2, 3, None], ["x", 0.5, None, "c"]], got


def check_captions(streaming: bool) -> None:
    import datasets

    folder = root + "/captions/files"
    as_diffusers = datasets.load_dataset("imagefolder", data_files={"train": folder + "/**"}, streaming=streaming)
    by_folder = datasets.load_dataset("imagefolder", data_dir=folder, streaming=streaming)
    for samples in load("captions/files", streaming), as_diffusers["train"], by_folder["train"]:
        got = sorted((s["text"].strip(), s["image"].width) for s in samples)
        assert got == [("", 10), ("2024-02-29", 10), ("2024-03-01 10:00:00", 10), ("7", 10)], got


for streaming in False, True:
    check_gaps(streaming)
    check_captions(streaming)
    check_types(streaming)
    check_extended(streaming)
    first, second = load("kept/webdataset", streaming)
    assert first["jpg"].size == second["png"].size == (10, 8) and first["png"] is None

for form in "webdataset", "parquet":
    assert [load(f"pass{n}/{form}", False)[0]["jpg"].width for n in (1, 2)] == [10, 20], "the cache is stale"
