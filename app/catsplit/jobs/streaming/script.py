"""Running one script, with a thread on each of its pipes so that none can fill up and stall it."""

import os
import re
import select
import signal
import subprocess
import threading
import time
from collections import Counter
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from catsplit.core.errors import CatsplitError, InputError
from catsplit.jobs.streaming.command import Command
from catsplit.kernel.memory import LF, MARGIN, Bytes, allocate
from catsplit.output.staged import StagedFile
from catsplit.storage.local import PIPE_SIZE, enlarge_pipe

Data = bytes | memoryview

_PAUSE_SECONDS = 0.0005
_COUNTER = re.compile(r"reporter:counter:\s*([^,]*),([^,]*),\s*([-+]?\d{1,19})\s*")
_STATUS = "reporter:status:"
_TAIL_LINES, _TAIL_WIDTH, _READ_SIZE = 20, 500, 1 << 16
_HINTS = {
    126: "Ship the script with --files, or make it executable.",
    127: "Check its name, and that it is on PATH or shipped with --files.",
    141: "A program wrote to a closed pipe. If that is meant, allow it as in: { sort || test $? = 141; } | head",
}


@dataclass
class TaskReport:
    """What a task tells the driver: its scripts' counters and messages, and the files that it wrote."""

    task: str
    counters: Counter[tuple[str, str]] = field(default_factory=Counter)
    status: str | None = None
    files: list[StagedFile] = field(default_factory=list)
    lines_out: int = 0
    stderr: dict[str, list[str]] = field(default_factory=dict)  # by role, the last lines that were not for the reporter
    left_early: list[str] = field(default_factory=list)  # the roles that did not read all their input


class Supervisor:
    """Ends scripts and all that they started: when their task ends, when the job fails, or when this process dies."""

    def __init__(self) -> None:
        self._guard_pipes: set[Any] = set()
        self._lock, self._stopped = threading.Lock(), False

    @contextmanager
    def process_group(self) -> Iterator[tuple[int, Callable[[], None]]]:
        """A new group, and the call that ends it. Its first member, the guard, kills it when a pipe closes."""
        with subprocess.Popen(["/bin/sh", "-c", "read _; kill -9 0"], stdin=subprocess.PIPE, process_group=0) as guard:
            assert guard.stdin
            with self._lock:
                if self._stopped:
                    raise CancelledError
                self._guard_pipes.add(guard.stdin)
            try:
                yield guard.pid, guard.stdin.close
            finally:
                with self._lock:
                    self._guard_pipes.remove(guard.stdin)

    def check(self) -> None:
        if self._stopped:
            raise CancelledError

    def stop(self) -> None:
        with self._lock:
            self._stopped = True
            for pipe in self._guard_pipes:
                pipe.close()


@dataclass(frozen=True)
class Scripts:
    """Runs the scripts of one task."""

    supervisor: Supervisor
    folder: str
    environment: dict[str, str]
    report: TaskReport
    show_status: Callable[[str], None]
    place: str  # the task, for messages
    max_line_size: int
    ignores_exit_status: bool

    def run(self, command: Command, data: Iterable[Data], size: int) -> Generator[Bytes, None, None]:
        """The command's output for this input, in pieces of about `size` bytes that are whole lines.

        Each piece ends in the kernel's margin, and is overwritten by the next.
        """
        ended = threading.Event()
        with self.supervisor.process_group() as (group, kill), ThreadPoolExecutor(2) as threads:
            script = self._start(command, group)
            try:
                feeding = threads.submit(self._feed, command, script, data, ended, kill)
                listening = threads.submit(self._read_stderr, script.stderr, command.role)
                yield from self._read_lines(command, script.stdout, size)
                if not self._is_failure(script.wait()):
                    kill()  # whatever it left running may hold its pipes
                    feeding.result()
            finally:
                ended.set()
                kill()
                script.kill()
                script.stdout.close()
                script.wait()
        script.stderr.close()
        feeding.result()
        listening.result()
        if self._is_failure(script.returncode):
            raise self._failure(command, script.returncode)

    def _start(self, command: Command, group: int) -> Any:
        pipes: dict[str, Any] = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        return subprocess.Popen(command.arguments, cwd=self.folder, env=self.environment, process_group=group, **pipes)

    def _feed(
        self, command: Command, script: Any, data: Iterable[Data], ended: threading.Event, kill: Callable[[], None]
    ) -> None:
        """Input that the script does not want is still read, so that it is checked and counted."""
        is_wanted, stdin = True, _Pipe(script.stdin)
        try:
            for piece in data:
                if ended.is_set():
                    break
                self.supervisor.check()
                is_wanted = is_wanted and stdin.write(piece)
        except BaseException:
            kill()
            raise
        finally:
            script.stdin.close()
        if not is_wanted:
            self.report.left_early.append(command.role)

    def _read_lines(self, command: Command, stdout: Any, size: int) -> Iterator[Bytes]:
        buffer, pipe = allocate(size + self.max_line_size + 1), _Pipe(stdout)
        while end := pipe.read_into(buffer[:size]):
            if buffer[end - 1] != LF:
                rest = stdout.readline(self.max_line_size + 1).removesuffix(b"\n")
                if len(rest) > self.max_line_size:
                    raise InputError(
                        f"The {command.role}'s output has a line of more than {self.max_line_size:,} bytes "
                        f"{self.place}. If that is right, raise --max-line-size."
                    )
                buffer.data[end : end + len(rest) + 1] = rest + b"\n"
                end += len(rest) + 1
            yield buffer[: end + MARGIN]

    def _read_stderr(self, stream: Any, role: str) -> None:
        pending = b""
        while data := stream.read1(_READ_SIZE):
            text, _, pending = (pending + data).rpartition(b"\n")
            pending = pending[-_READ_SIZE:]
            self._report_lines(text, role)
        self._report_lines(pending, role)

    def _report_lines(self, text: bytes, role: str) -> None:
        lines = re.split(r"[\r\n]+", text.decode(errors="backslashreplace"))
        report, others = self.report, set()
        for line, times in Counter(lines).items():  # a script may count each record with a line of its own
            if match := _COUNTER.fullmatch(line):
                report.counters[match[1], match[2]] += int(match[3]) * times
            elif line.strip():
                others.add(line)
        for line in filter(others.__contains__, lines) if others else ():
            if line.startswith(_STATUS):
                report.status = line.removeprefix(_STATUS).strip()[:_TAIL_WIDTH]
                self.show_status(report.status)
            else:
                tail = report.stderr.setdefault(role, [])
                tail.append(line[:_TAIL_WIDTH])
                del tail[:-_TAIL_LINES]

    def _is_failure(self, status: int) -> bool:
        """A script that could not start, or was killed, fails the job whatever the settings say."""
        return bool(status) and not (self.ignores_exit_status and 0 < status < 126)

    def _failure(self, command: Command, status: int) -> CatsplitError:
        how = f"was ended by {signal.strsignal(-status)!r}" if status < 0 else f"exited with status {status}"
        lines = [f"The {command} {how} {self.place}, so nothing was published."]
        if tail := self.report.stderr.get(command.role):
            lines += ["The end of its standard error:", *(f"  {line}" for line in tail)]
        elif status == 1 and "grep" in command.text:
            lines.append("grep exits with 1 when no line matches. To allow that, add: || test $? = 1")
        return CatsplitError("\n".join([*lines, _HINTS[status]] if status in _HINTS else lines))


class _Pipe:
    """A script moves a few kB at a time. Pausing until the pipe has more saves a thread switch for each of those."""

    def __init__(self, stream: Any) -> None:
        self._stream = stream
        self._pause = _PAUSE_SECONDS * enlarge_pipe(stream.fileno())  # in a small pipe, it would hold the script up

    def read_into(self, buffer: Bytes) -> int:
        """Fill the buffer, unless the output ends first. Returns the size read."""
        end = 0
        while end < len(buffer) and (size := self._stream.readinto1(buffer[end:])):
            end += size
            if self._pause and size < PIPE_SIZE // 4:
                time.sleep(self._pause)
        return end

    def write(self, data: Data) -> bool:
        """False if the script has closed its end."""
        descriptor, rest = self._stream.fileno(), memoryview(data)
        os.set_blocking(descriptor, not self._pause)
        room = select.poll()
        room.register(descriptor, select.POLLOUT)
        while rest:
            try:
                rest = rest[os.write(descriptor, rest) :]
            except BlockingIOError:
                room.poll()
                time.sleep(self._pause)
            except BrokenPipeError:
                return False
        return True
