"""Submit a job with the installed PySpark to any mix of components."""

import importlib.util
import os
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol

from commands import ROOT

from .hadoop import LIGHT_JVM
from .processes import LOOPBACK, run

LOOPBACK_ENV = {"SPARK_LOCAL_IP": LOOPBACK, "SPARK_LOCAL_HOSTNAME": LOOPBACK, "AWS_EC2_METADATA_DISABLED": "true"}
SMALL_EXECUTORS = {"spark.executor.cores": "1", "spark.executor.memory": "1g"}
QUICK_START = {f"spark.{side}.extraJavaOptions": " ".join(LIGHT_JVM) for side in ("driver", "executor")}


class Component(Protocol):
    """What a job needs in order to use a running component."""

    @property
    def conf(self) -> Mapping[str, str]: ...

    @property
    def env(self) -> Mapping[str, str]: ...


def home() -> Path:
    spec = importlib.util.find_spec("pyspark")
    if spec is None or spec.origin is None:
        raise RuntimeError("the cluster tests need the pyspark package")
    return Path(spec.origin).parent


def hadoop_version() -> str:
    (jar,) = (home() / "jars").glob("hadoop-client-api-*.jar")
    return jar.stem.removeprefix("hadoop-client-api-")


def submit_options(*components: Component, conf: Mapping[str, str] | None = None) -> list[str]:
    """Options for `spark-submit`. `conf` overrides the components, and `local[2]` is the master if none sets one."""
    settings = {"spark.master": "local[2]", "spark.ui.enabled": "false"}
    for component in components:
        settings.update(component.conf)
    settings.update(conf or {})
    options = ["--master", settings.pop("spark.master")]
    if mode := settings.pop("spark.submit.deployMode", None):
        options += ["--deploy-mode", mode]
    for key, value in settings.items():
        options += ["--conf", f"{key}={value}"]
    return options


def submit_env(*components: Component) -> dict[str, str]:
    """The environment for `spark-submit`, less any setting that could point it at the user's own cluster."""
    foreign = ("SPARK_", "PYSPARK_", "HADOOP_", "YARN_", "AWS_", "PYTHONPATH")
    env = {name: value for name, value in os.environ.items() if not name.startswith(foreign)}
    env.update(LOOPBACK_ENV, SPARK_HOME=str(home()), PYSPARK_PYTHON=sys.executable)
    for component in components:
        env.update(component.env)
    return env


def submit(
    args: Sequence[str | Path], *components: Component, conf: Mapping[str, str] | None = None, **options: Any
) -> subprocess.CompletedProcess[str]:
    """Run `./spark-submit.sh` to its end. `args` are further options, the Python file and its arguments.

    `options` are those of `processes.run`, such as `check`, `timeout` and `cwd`.
    """
    command = [ROOT / "spark-submit.sh", *submit_options(*components, conf=QUICK_START | dict(conf or {})), *args]
    return run(command, env=submit_env(*components), **options)
