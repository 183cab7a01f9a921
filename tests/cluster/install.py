"""Fetch the pinned cluster software on first use, into a cache outside the repository."""

import fcntl
import hashlib
import os
import shutil
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

from commands import ROOT

COPY_DEPENDENCIES = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies"
POSTGRESQL_VERSION = "18"
SEAWEEDFS_VERSION = "4.18"


def cache_dir() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "catsplit-tests"


def maven_jars(name: str, properties: dict[str, str] | None = None) -> list[Path]:
    """The jars of `maven/<name>.xml`, with all that they depend on."""
    pom = Path(__file__).parent / "maven" / f"{name}.xml"
    defines = [f"-D{key}={value}" for key, value in (properties or {}).items()]

    def command(target: Path) -> list[str]:
        options = ["-B", "-q", "-f", str(pom), "-DincludeScope=runtime", f"-DoutputDirectory={target}"]
        return ["mvn", *options, *defines, COPY_DEPENDENCIES]

    return sorted(_installed(f"{name}-{_digest(pom.read_text(), *defines)}", command).glob("*.jar"))


def seaweedfs() -> Path:
    """The `weed` program."""
    return _from_conda("seaweedfs", SEAWEEDFS_VERSION) / "bin" / "weed"


def postgresql(target: Path) -> Path:
    """The folder of its programs. They cannot be moved, and may run as a user who cannot enter our cache."""
    subprocess.run(_conda_command("postgresql", POSTGRESQL_VERSION, target), check=True)
    return target / "bin"


def mariadb() -> Path:
    """Debian's packages, unpacked and not installed. conda-forge has no server."""
    packages = "mariadb-server-core mariadb-client-core libmariadb3 libaio1 liburing2"
    script = f'mkdir "$0" && cd "$0" && apt-get download {packages} && for deb in *.deb; do dpkg -x "$deb" .; done'
    return _installed("mariadb", lambda target: ["sh", "-ec", script, str(target)]) / "usr"


def java_home(version: str) -> Path:
    program = _from_conda("openjdk", version) / "bin" / "java"
    return program.resolve().parent.parent


def python_with_spark(python_version: str, spark_version: str) -> Path:
    """The tests' environment on another Python, with another pyspark."""
    python = _from_conda("python", python_version) / "bin" / "python"
    script = 'python=$(CATSPLIT_VENV="$0" "$1" "$2" test) && "$python" -m pip install -q "$3"'
    arguments = [str(python), str(ROOT / "scripts/environment.py"), f"pyspark=={spark_version}"]
    name = f"pyspark-{spark_version}-{_digest(python_version, (ROOT / 'requirements.lock').read_text())}"
    return _installed(name, lambda target: ["sh", "-ec", script, str(target), *arguments]) / "bin" / "python"


def bare_python() -> Path:
    """This Python with no packages, so that an executor has only what its job ships."""

    def command(target: Path) -> list[str]:
        return [sys.executable, "-m", "venv", "--without-pip", str(target)]

    return _installed(f"python-{_digest(sys.base_prefix, sys.version)}", command) / "bin" / "python"


def _from_conda(package: str, version: str) -> Path:
    return _installed(f"{package}-{version}", partial(_conda_command, package, version))


def _conda_command(package: str, version: str, target: Path) -> list[str]:
    channel = ["--override-channels", "-c", "conda-forge"]
    return ["micromamba", "create", "-q", "-y", "-p", str(target), *channel, f"{package}={version}"]


def _digest(*parts: str) -> str:
    return hashlib.sha256("\0".join(parts).encode()).hexdigest()[:12]


def _installed(name: str, command: Callable[[Path], list[str]]) -> Path:
    """Fill a cache folder once, even when runs overlap or an earlier install was cut short."""
    target = cache_dir() / name
    complete = target / ".complete"
    target.parent.mkdir(parents=True, exist_ok=True)
    with open(target.parent / f"{name}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not complete.exists():
            shutil.rmtree(target, ignore_errors=True)
            args = command(target)
            if not shutil.which(args[0]):
                raise RuntimeError(f"the cluster tests need `{args[0]}` on PATH to install {name}")
            result = subprocess.run(args, cwd=target.parent, capture_output=True, text=True, check=False)
            if result.returncode:
                raise RuntimeError(f"could not install {name}:\n{result.stdout}{result.stderr}")
            complete.touch()
    return target
