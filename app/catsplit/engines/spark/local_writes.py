"""Writing many local files without a process for each.

Without its native library, Hadoop forks `chmod` for every file and folder, and no setting stops it. Janino, which
Spark ships, compiles the one line of Java that does.
"""

import logging
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from py4j.protocol import Py4JError
from pyspark import SparkContext

from catsplit.engines.spark.scratch import scratch_folder

log = logging.getLogger("catsplit.spark")

_CLASS = "CatsplitLocalFileSystem"
_SOURCE = (
    f"public class {_CLASS} extends org.apache.hadoop.fs.RawLocalFileSystem {{ public void setPermission("
    "org.apache.hadoop.fs.Path path, org.apache.hadoop.fs.permission.FsPermission permission) {} }"
)


@contextmanager
def local_options(context: SparkContext) -> Iterator[dict[str, str]]:
    """Options for one write. Set for a whole session, they would break callers of `FileSystem.getLocal`."""
    conf = context._jsc.hadoopConfiguration()
    original, options = conf.getClassLoader(), {}
    try:
        compiler = _compile(context._jvm)
        context._jsc.addJar(str(_write_jar(compiler)))
        conf.setClassLoader(compiler.getClassLoader())
        options = {"fs.file.impl": _CLASS, "fs.file.impl.disable.cache": "true"}
    except Py4JError:
        log.warning(
            "Writing will be slow, as Hadoop forks chmod for each file", exc_info=log.isEnabledFor(logging.DEBUG)
        )
    try:
        yield options
    finally:
        conf.setClassLoader(original)


def _compile(jvm: Any) -> Any:
    compiler = jvm.org.codehaus.janino.SimpleCompiler()
    compiler.cook(_SOURCE)
    return compiler


def _write_jar(compiler: Any) -> Path:
    jar = scratch_folder() / "catsplit-local.jar"
    if not jar.exists():
        with zipfile.ZipFile(jar, "w") as archive:
            archive.writestr(f"{_CLASS}.class", compiler.getBytecodes()[_CLASS])
    return jar
