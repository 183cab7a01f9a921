"""Parquet on HDFS and S3, compared with the in-process result by its values."""

import io
import json
import uuid
import zlib

import pyarrow.parquet as pq
import pytest

from catsplit import InputError
from catsplit.engines.spark.storage import HadoopStorage
from commands import ROOT

from .spark import submit
from .test_every_spark import CLIENT
from .twin import ODD_KEYS, Twin, dump, essence, local_tree


def check(twin):
    def values(tree, inputs):
        for name, checksum in json.loads(tree["_manifest.json"])["checksums"].items():
            assert checksum == {"bytes": len(tree[name]), "crc32": zlib.crc32(tree[name])}
        tables = {name: pq.read_table(io.BytesIO(data)) for name, data in tree.items() if name.endswith(".parquet")}
        assert tables
        return essence(tree, inputs) | {name: (table.schema.types, table.to_pylist()) for name, table in tables.items()}

    assert values(twin.store.read_tree(twin.out), twin.inputs) == values(local_tree(twin.local_out), twin.local_in)


def test_batches_of_parquet(on_each, monkeypatch):
    opened, open_file = [], HadoopStorage.open
    monkeypatch.setattr(HadoopStorage, "open", lambda self, path: opened.append(path) or open_file(self, path))
    on_each.put("1.tsv", dump(3000) + "".join(f"{key}\t1\tweb\ttitle\n" for key in ODD_KEYS).encode())
    on_each.put("2.tsv", dump(40, seed=2))
    on_each.put("bad.tsv", dump(40, seed=3) + b"1\tx\tweb\ttitle\n")
    for run in (on_each.local, on_each.remote):
        run("1.tsv", format="parquet", columns="id,source,title", types="id=int64", max_file_size="40kB")
        run("2.tsv", append=True)
        with pytest.raises(InputError, match="'id' has 'x'"):
            run("bad.tsv", replace=True)
    check(on_each)
    assert opened and not [path for path in opened if path.endswith(".parquet")]


def test_the_command_on_every_spark(hdfs, tmp_path):
    twin = Twin(hdfs, None, tmp_path, uuid.uuid4().hex[:8])
    rows = (f"{n % 3}\t{n}.5\t1500-01-{n:02}\t2026-01-{n:02} 09:30\t1800-01-{n:02}T09:30Z\t茶\n" for n in range(1, 29))
    path = twin.put("dump.tsv", "".join([*rows, "broken\n"]).encode())
    types = "2=decimal(9,2),3=date,4=timestamp,5=timestamptz"
    submit([ROOT / "app/split.py", path, "-o", twin.out, "--format", "parquet", "--types", types], hdfs, CLIENT)
    twin.local(format="parquet", types=types)
    check(twin)
