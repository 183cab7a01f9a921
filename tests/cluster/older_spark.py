"""python -m cluster.older_spark 3.5|4.0 [pytest options]: every job, on an older Spark, Python and Java."""

import os
import sys

from . import install

RELEASES = {"3.5": ("3.5.10", "3.11", "8"), "4.0": ("4.0.6", "3.13", "17")}
SHARED_JAVA = "17"  # for the tests' own session and for Hadoop, which needs more than 8
# Between them, these make every call of engines/spark/internals.py.
TESTS = [
    "tests/cluster/test_every_spark.py",
    "tests/cluster/test_remote_parquet.py::test_the_command_on_every_spark",
    "tests/test_spark_engine.py",
]

if __name__ == "__main__":
    if sys.argv[1:2] not in [[name] for name in RELEASES]:
        sys.exit(f"Name a Spark: {' or '.join(RELEASES)}")
    spark, python_version, java = RELEASES[sys.argv[1]]
    python = install.python_with_spark(python_version, spark)
    environment = os.environ | {
        "JAVA_HOME": str(install.java_home(SHARED_JAVA)),
        "CATSPLIT_TEST_JAVA": str(install.java_home(java)),
    }
    os.execve(python, [python, "-m", "pytest", "-o", "addopts=", *TESTS, *sys.argv[2:]], environment)
