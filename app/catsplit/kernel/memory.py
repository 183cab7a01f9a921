"""The few operations that compiled code cannot write as indexing. All other code indexes arrays.

A wide load or store passes the end of the text that it is meant for. So an array of text always holds MARGIN spare
bytes after it, whose values do not matter. A mask has a bit for each of WIDTH bytes, the first byte's lowest.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from catsplit.kernel.compiler import inlined, primitive

Bytes = NDArray[np.uint8]
Ints = NDArray[np.integer[Any]]

WIDTH = 64
MARGIN = 2 * WIDTH
TAB, LF, CR, SPACE, QUOTE, BACKSLASH = b'\t\n\r "\\'

# Casts for compiled code. The first keeps a variable to one type. An unsigned index is not tested for being negative.
to_int: Callable[[Any], int] = np.int64  # type: ignore[assignment]
unsigned: Callable[[Any], int] = np.uint64  # type: ignore[assignment]


def allocate(size: int) -> Bytes:
    """Room for `size` bytes of text."""
    return np.empty(size + MARGIN, np.uint8)


def padded(text: bytes | bytearray | memoryview | Bytes) -> Bytes:
    """A copy that compiled code may read."""
    data = allocate(len(text))
    data[: len(text)] = np.frombuffer(text, np.uint8)
    return data


def _compare(emit: Any, how: str, data: Any, start: Any, byte: Any) -> Any:
    ir, builder = emit.ir, emit.builder
    vector, lanes = ir.VectorType(ir.IntType(8), WIDTH), ir.VectorType(ir.IntType(32), WIDTH)
    first = builder.insert_element(vector(ir.Undefined), builder.trunc(byte, vector.element), lanes.element(0))
    repeated = builder.shuffle_vector(first, first, lanes([0] * WIDTH))
    return builder.bitcast(builder.icmp_unsigned(how, emit.load(data, start, WIDTH, vector), repeated), emit.word)


@primitive
def mask_equal(emit: Any, data: Any, start: Any, byte: Any) -> Any:
    return _compare(emit, "==", data, start, byte)


@primitive
def mask_below(emit: Any, data: Any, start: Any, byte: Any) -> Any:
    return _compare(emit, "<", data, start, byte)


@primitive
def lowest_bit(emit: Any, mask: Any) -> Any:
    """Its position, or 64 if none is set."""
    return emit.builder.cttz(mask, emit.ir.IntType(1)(0))


@primitive
def count_bits(emit: Any, mask: Any) -> Any:
    return emit.builder.ctpop(mask)


@primitive
def load_word(emit: Any, data: Any, start: Any) -> Any:
    """Eight bytes as an integer, the first byte lowest."""
    return emit.load(data, start, 8, emit.word)


@primitive
def copy_vector(emit: Any, target: Any, at: Any, source: Any, start: Any) -> None:
    vector = emit.ir.VectorType(emit.ir.IntType(8), WIDTH)
    emit.builder.store(emit.load(source, start, WIDTH, vector), emit.pointer(target, at, WIDTH, vector), align=1)


@primitive
def prefetch(emit: Any, array: Any, index: Any) -> None:
    """Start to load an element that is soon needed. Any index is harmless."""
    ir, address = emit.ir, emit.builder.gep(array.data, [index])
    options = map(ir.IntType(32), (1, 3, 1))  # for writing, into every cache, as data
    emit.call("llvm.prefetch.p0", ir.VoidType(), emit.builder.bitcast(address, ir.IntType(8).as_pointer()), *options)


@primitive
def mix(emit: Any, first: Any, second: Any) -> Any:
    """The two halves of the 128-bit product, XORed: a step of a hash."""
    builder, wide = emit.builder, emit.ir.IntType(128)
    product = builder.mul(builder.zext(first, wide), builder.zext(second, wide))
    return builder.trunc(builder.xor(product, builder.lshr(product, wide(64))), emit.word)


@primitive
def write(emit: Any, descriptor: Any, data: Any, start: Any, size: Any) -> Any:
    descriptor = emit.builder.trunc(descriptor, emit.ir.IntType(32))
    return emit.call("write", emit.word, descriptor, emit.pointer(data, start, size), size)


@primitive
def read_at(emit: Any, descriptor: Any, data: Any, start: Any, size: Any, offset: Any) -> Any:
    descriptor = emit.builder.trunc(descriptor, emit.ir.IntType(32))
    return emit.call("pread", emit.word, descriptor, emit.pointer(data, start, size), size, offset)


def _call_on_path(emit: Any, function: str, path: Any, start: Any, mode: int) -> Any:
    half = emit.ir.IntType(32)
    return emit.builder.sext(emit.call(function, half, emit.pointer(path, start, 1), half(mode)), emit.word)


@primitive
def make_folder(emit: Any, path: Any, start: Any) -> Any:
    return _call_on_path(emit, "mkdir", path, start, 0o777)


@primitive
def create_file(emit: Any, path: Any, start: Any) -> Any:
    return _call_on_path(emit, "creat", path, start, 0o666)


@primitive
def call_crc32(emit: Any, address: Any, crc: Any, data: Any, start: Any, size: Any) -> Any:
    """Call the C function `uint32 f(uint32 crc, uint8 *data, uint64 size)` at `address`."""
    half = emit.ir.IntType(32)
    result = emit.call(address, half, emit.builder.trunc(crc, half), emit.pointer(data, start, size), size)
    return emit.builder.zext(result, emit.word)


@inlined
def low_bits(count: int) -> int:
    """The mask of the first `count` bytes, for any count from 0 up."""
    return -1 if count >= WIDTH else (1 << count) - 1


@inlined
def copy(target: Bytes, at: int, source: Bytes, start: int, end: int) -> int:
    """Returns where the copy ends in `target`. Overwrites up to WIDTH bytes after that."""
    second = min(max(end - start - WIDTH, 0), WIDTH)  # a branch on the size of a typical row would be mispredicted
    copy_vector(target, at, source, start)
    copy_vector(target, at + second, source, start + second)
    done = 2 * WIDTH
    while done < end - start:
        copy_vector(target, at + done, source, start + done)
        done += WIDTH
    return at + end - start


@inlined
def are_equal(first: Bytes, start: int, second: Bytes, other_start: int, size: int) -> bool:
    done = 0
    while done < size:
        if (load_word(first, start + done) ^ load_word(second, other_start + done)) & low_bits(8 * (size - done)):
            return False
        done += 8
    return True


@inlined
def find(data: Bytes, start: int, byte: int) -> int:
    """The next place of a byte that is known to come, such as the LF that ends every text."""
    while not mask_equal(data, start, byte):
        start += WIDTH
    return start + lowest_bit(mask_equal(data, start, byte))


@inlined
def is_bom(data: Bytes, start: int) -> bool:
    return load_word(data, start) & 0xFFFFFF == 0xBFBBEF


def grown(array: NDArray[Any], length: int, fill: int = 0) -> NDArray[Any]:
    """The array if it has that length, or else a copy with room to spare."""
    if len(array) >= length:
        return array
    larger = np.zeros((max(length, 2 * len(array)), *array.shape[1:]), array.dtype)
    larger[: len(array)] = array
    if fill:
        larger[len(array) :] = fill
    return larger
