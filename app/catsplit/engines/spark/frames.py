"""Moving records with large values from Python to the JVM, a few at a time."""

import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from pyspark import RDD
from pyspark.serializers import CPickleSerializer
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.types import DataType

from catsplit.engines.spark.session import connect
from catsplit.input.plan import pack

_BATCH_SIZE, _RECORD_OVERHEAD = 256 << 10, 64


def data_frame(session: SparkSession, records: RDD[Any], schema: str) -> DataFrame:
    """For records whose last value is their bulk.

    `createDataFrame` sizes a batch by the records before it, so large ones after small would fill the heap.
    """
    serde = connect().org.apache.spark.api.python.SerDeUtil
    pickled = records.mapPartitions(_batches)._reserialize(CPickleSerializer())
    arrays = serde.toJavaArray(serde.pythonToJava(pickled._jrdd, True))
    return DataFrame(
        session._jsparkSession.applySchemaToPythonRDD(arrays.rdd(), DataType.fromDDL(schema).json()), session
    )


def _batches(records: Iterable[Any]) -> Iterator[list[Any]]:
    return pack(records, lambda record: len(memoryview(record[-1])) + _RECORD_OVERHEAD, _BATCH_SIZE)


@contextmanager
def arrow_functions() -> Iterator[None]:
    """`mapInArrow` warns about the version of pandas, which it imports and does not use."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*pandas")
        yield
