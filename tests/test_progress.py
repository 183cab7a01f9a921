from types import SimpleNamespace

from catsplit import progress as module
from catsplit.core.tally import Tally
from catsplit.progress import Progress


def test_the_time_left_follows_the_reading_and_then_each_stage(monkeypatch):
    now = 0
    monkeypatch.setattr(module, "time", SimpleNamespace(monotonic=lambda: now))
    progress = Progress(400_000_000)
    now = 10
    progress.watch(Tally(written=5, stored_size=100_000_000))
    assert str(progress) == "5 rows, 100.0 MB, 10 MB/s, 0:30 left"

    now = 20
    progress.watch(Tally(written=20, stored_size=400_000_000))
    progress.watch_tasks("stage 2 of 2", 0, 8)
    now = 50
    progress.watch_tasks("stage 2 of 2", 2, 8)
    assert str(progress) == "20 rows, 400.0 MB, 20 MB/s, stage 2 of 2: 2 of 8 tasks, 1:30 left in this stage"

    progress.stage = "publishing"
    assert str(progress) == "20 rows, 400.0 MB, 20 MB/s, publishing"
