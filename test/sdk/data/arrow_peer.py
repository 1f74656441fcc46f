"""Writes a table in each format (`write`), or checks that Troupe's files hold that same table (`check`)."""
import sys
from datetime import date, datetime, timezone
from decimal import Decimal

import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

COPIES = 3000
TYPES = {
    "n": pa.int32(), "id": pa.int64(), "ratio": pa.float64(), "text": pa.string(), "flag": pa.bool_(),
    "at": pa.timestamp("ms", "UTC"), "tags": pa.list_(pa.string()), "grid": pa.list_(pa.list_(pa.int64())),
    "point": pa.struct([("x", pa.float64()), ("names", pa.list_(pa.string()))]), "raw": pa.binary(),
}
FLAT = ["n", "id", "ratio", "text", "flag", "at"]
SAMPLES = [
    {"id": 2**63 - 1, "ratio": 0.1 + 0.2, "text": 'é, "q"\nz', "flag": True, "at": datetime(2030, 1, 2, 3, 4, 5, 678000, timezone.utc),
     "tags": ["a", None], "grid": [[1, -(2**62)], [], None], "point": {"x": 1.5, "names": ["p"]}, "raw": b"\x00\xff"},
    {"id": -(2**63), "ratio": -1e300, "text": "", "flag": False, "at": datetime(1969, 12, 31, 23, 59, 59, 999000, timezone.utc),
     "tags": [], "grid": [], "point": {"x": None, "names": None}, "raw": b""},
    {},
]
rows = [{"n": n, **SAMPLES[n % 3]} for n in range(3 * COPIES)]
table = pa.Table.from_pylist(rows, pa.schema(TYPES.items()))

if sys.argv[1] == "write":
    for codec in ["snappy", "zstd", "gzip", "none"]:
        pa.parquet.write_table(table, f"{codec}.parquet", compression=codec, row_group_size=4000, data_page_size=2000)
    for codec in [None, "lz4", "zstd"]:
        for name, opener in [("arrow", pa.ipc.new_file), ("arrows", pa.ipc.new_stream)]:
            with opener(f"{codec}.{name}", table.schema, options=pa.ipc.IpcWriteOptions(compression=codec)) as writer:
                writer.write_table(table, max_chunksize=4000)
    pa.csv.write_csv(table.select(FLAT), "flat.csv")
    fine = pa.table({
        "micro": pa.array([-1], pa.timestamp("us")), "nano": pa.array([1_000_000_001], pa.timestamp("ns", "UTC")),
        "day": [date(2030, 1, 2)], "price": pa.array([Decimal("-0.05")], pa.decimal128(5, 2)),
        "exact": pa.array([Decimal("-12345678901234567890.123")], pa.decimal128(30, 3)),
        "kind": pa.array(["cat"]).dictionary_encode(), "huge": pa.array([2**64 - 1], pa.uint64()),
        "counts": pa.array([[("a", 1)]], pa.map_(pa.string(), pa.int32())), "vector": pa.array([[0.5, 1]], pa.list_(pa.float32(), 2)),
    })
    pa.parquet.write_table(fine, "fine.parquet")
    pa.parquet.write_to_dataset(pa.table({"k": ["a b", None], "v": [1.5, 2.5]}), "parts", partition_cols=["k"])
    batches = [pa.record_batch({"kind": pa.array(words).dictionary_encode()}) for words in [["a"], ["a", "b"], ["c"]]]
    with pa.ipc.new_stream("kinds.arrows", batches[0].schema, options=pa.ipc.IpcWriteOptions(emit_dictionary_deltas=True)) as writer:
        for batch in batches:
            writer.write_batch(batch)
    with pa.ipc.new_file("fine.arrow", fine.schema) as writer:
        writer.write_table(fine)
else:
    for codec in ["snappy", "zstd", "gzip", "none"]:
        file = pa.parquet.ParquetFile(f"ours-{codec}.parquet")
        assert file.metadata.row_group(0).column(0).compression == {"none": "UNCOMPRESSED"}.get(codec, codec.upper())
        assert file.schema_arrow.equals(table.schema), file.schema_arrow
        assert file.read().to_pylist() == table.to_pylist(), codec
    ours = pa.csv.read_csv(
        "ours.csv",
        parse_options=pa.csv.ParseOptions(newlines_in_values=True),
        convert_options=pa.csv.ConvertOptions(strings_can_be_null=True, quoted_strings_can_be_null=False),
    )
    assert ours.cast(table.select(FLAT).schema).to_pylist() == table.select(FLAT).to_pylist()
    assert pa.parquet.read_table("widened.parquet").to_pylist()[-2:] == [{"a": 99.0, "v": None}, {"a": 0.5, "v": [0.5]}]
    assert pa.parquet.read_table("empty.parquet").num_rows == 0
    assert pa.parquet.read_table("unsigned.parquet").to_pylist() == [{"a": 2**64 - 1, "b": [2**63]}]
    print("agreed")
