#!/usr/bin/env bash
# tests/run.sh [pytest options]            the tests that need only Python
# tests/run.sh --cluster [pytest options]  those on real HDFS, YARN, S3 and a standalone Spark, all on loopback
# tests/run.sh --spark 3.5|4.0 [options]   every job on an older Spark
set -euo pipefail
cd "$(dirname "$0")/.."
python=$(scripts/environment.sh test)
unset SPARK_HOME SPARK_CONF_DIR HADOOP_CONF_DIR YARN_CONF_DIR  # a site's Spark is not under test
if [ "${1:-}" = --cluster ]; then
    exec "$python" -m pytest -o addopts= tests/cluster "${@:2}"
fi
if [ "${1:-}" = --spark ]; then
    PYTHONPATH=tests exec "$python" -m cluster.older_spark "${@:2}"
fi
# Each worker starts its own Spark, so a few are enough.
exec "$python" -m pytest --numprocesses auto --maxprocesses 4 --dist loadfile "$@"
