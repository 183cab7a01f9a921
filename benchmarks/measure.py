"""Timing whole processes side by side, with their peak memory, and checking what they wrote."""

import os
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

ROOT = Path(__file__).resolve().parent.parent
PYTHON = ["env", f"PYTHONPATH={ROOT / 'app'}", sys.executable]  # can import catsplit
CATSPLIT = [*PYTHON, "-m", "catsplit"]
SPARK_SUBMIT = [str(Path(sys.executable).with_name("spark-submit"))]
ENVIRONMENT = os.environ | {
    "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
    "SPARK_LOCAL_IP": "127.0.0.1",
    "PYTHONDONTWRITEBYTECODE": "",  # an installed package has its bytecode, as the peers do
}
_LONG_RUN = 15  # seconds; such a run is not repeated


@dataclass(frozen=True)
class Contender:
    name: str
    command: Sequence[object] | str  # a string runs in bash
    check: Callable[[], None]  # raises unless the output is right


@dataclass(frozen=True)
class Timing:
    seconds: float
    peak_memory: int


def find_splitter(name: str) -> str:
    """xan or xsv: from PATH, or else built from crates.io."""
    home = Path.home() / ".cache/catsplit-benchmarks"
    if found := shutil.which(name) or shutil.which(name, path=home / "bin"):
        return found
    if not shutil.which("cargo"):
        sys.exit(f"Put {name} on PATH, or cargo so that it can be built.")
    subprocess.run(["cargo", "install", name, "--root", home, *["--locked"] * (name == "xan")], check=True)
    return str(home / "bin" / name)


def measure(command: Sequence[object] | str) -> Timing:
    words = ["bash", "-o", "pipefail", "-c", command] if isinstance(command, str) else list(map(str, command))
    peak, finished = 0, threading.Event()

    def watch(process: psutil.Process) -> None:
        nonlocal peak
        pause = 0.02
        while not finished.wait(pause := min(pause * 1.3, 0.5)):
            with suppress(psutil.Error):
                peak = max(peak, sum(each.memory_info().rss for each in [process, *process.children(recursive=True)]))

    with tempfile.TemporaryFile() as said:
        started = time.perf_counter()
        process = psutil.Popen(words, env=ENVIRONMENT, stdout=said, stderr=said)
        threading.Thread(target=watch, args=(process,)).start()
        _, status = os.waitpid(process.pid, 0)
        seconds = time.perf_counter() - started
        finished.set()
        if status:
            said.seek(0)
            raise RuntimeError(f"{words} failed:\n{said.read().decode(errors='replace')[-2000:]}")
    return Timing(seconds, peak)


def race(title: str, contenders: Sequence[Contender], output: Path, runs: int = 3) -> dict[str, Timing]:
    """Print each contender's median time, and its ratio to the first one's. All write to `output`."""
    print(f"\n{title}\n\n| | seconds | peak memory, MB | times the first |\n|---|--:|--:|--:|", flush=True)
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)  # for the peers
    timings: dict[str, list[Timing]] = {contender.name: [] for contender in contenders}
    for _ in range(runs):  # in turns, so that a slow minute of the machine falls on all alike
        for contender in contenders:
            if not (taken := timings[contender.name]) or taken[0].seconds <= _LONG_RUN:
                _clear(output)
                taken.append(measure(contender.command))
                if len(taken) == 1:
                    contender.check()
    results = {
        name: Timing(statistics.median(t.seconds for t in taken), max(t.peak_memory for t in taken))
        for name, taken in timings.items()
    }
    for name, result in results.items():
        ratio = result.seconds / results[contenders[0].name].seconds
        print(f"| {name} | {result.seconds:.2f} | {result.peak_memory / 1e6:.0f} | {ratio:.2f} |", flush=True)
    _clear(output)
    return results


def _clear(output: Path) -> None:
    if output.is_dir():
        shutil.rmtree(output)
    output.unlink(missing_ok=True)
    os.sync()  # or one contender would pay for the writes of the one before
