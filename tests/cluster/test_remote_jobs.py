from .drivers.every_job import run_every_job
from .twin import check_every_job, dump, put_for_every_job


def test_every_job(on_each):
    put_for_every_job(on_each)
    assert run_every_job(on_each.inputs, on_each.out, spark=on_each.spark) == check_every_job(on_each)


def test_a_stream_whose_mapper_prints_nothing(on_each):
    on_each.put("dump.tsv", dump(100))
    on_each.both(job="stream", mapper="sed d", reducers=0)
    assert [path.read_bytes() for path in on_each.local_out.glob("part-*")] == [b""]
