"""The cluster components as fixtures. Each starts when a test first asks for it, and lasts for the session."""

from __future__ import annotations

import os
import shlex
import subprocess
import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING
from unittest.mock import patch

import pytest

from catsplit.engines.spark.session import open_session
from commands import ROOT

from .hdfs import USER, Hdfs, start_hdfs
from .processes import run
from .spark import submit_options
from .standalone import Standalone, start_standalone
from .streaming import run_streaming
from .twin import Twin
from .yarn import Yarn, start_yarn

if TYPE_CHECKING:
    from .s3 import S3


@pytest.fixture(scope="session")
def hdfs(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Hdfs]:
    with start_hdfs(tmp_path_factory.mktemp("hdfs")) as component:
        yield component


@pytest.fixture(scope="session")
def yarn(tmp_path_factory: pytest.TempPathFactory, hdfs: Hdfs) -> Iterator[Yarn]:
    with start_yarn(tmp_path_factory.mktemp("yarn"), hdfs) as component:
        yield component


@pytest.fixture(scope="session")
def s3(tmp_path_factory: pytest.TempPathFactory) -> Iterator[S3]:
    # Imported late, so that the plain test run needs no boto3.
    from .s3 import start_s3

    with start_s3(tmp_path_factory.mktemp("s3")) as component:
        yield component


@pytest.fixture(scope="session")
def standalone(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Standalone]:
    with start_standalone(tmp_path_factory.mktemp("standalone")) as component:
        yield component


@pytest.fixture(scope="session")
def hadoop_streaming() -> Callable[..., subprocess.CompletedProcess[str]]:
    return run_streaming


@pytest.fixture(scope="session")
def archive(tmp_path_factory: pytest.TempPathFactory) -> Path:
    folder = tmp_path_factory.mktemp("archive")
    run([ROOT / "spark-submit.sh", "--pack"], cwd=folder)
    return folder / "catsplit-env.tar.gz"


@pytest.fixture(scope="session")
def spark(s3: S3):
    """One local session that reaches both stores, as a user who is not HDFS's superuser."""
    options = shlex.join([*submit_options(s3, conf={"spark.master": "local[2,2]"}), "pyspark-shell"])
    with ExitStack() as stack:
        with patch.dict(os.environ, PYSPARK_SUBMIT_ARGS=options, HADOOP_USER_NAME=USER):
            session = stack.enter_context(open_session("cluster tests", None, "local[2,2]"))
        yield session


@pytest.fixture
def on_hdfs(hdfs, spark, tmp_path) -> Twin:
    return Twin(hdfs, spark, tmp_path, uuid.uuid4().hex[:8])


@pytest.fixture(params=["hdfs", "s3"])
def on_each(request, spark, tmp_path) -> Twin:
    return Twin(request.getfixturevalue(request.param), spark, tmp_path, uuid.uuid4().hex[:8])
