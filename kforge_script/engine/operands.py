"""Reading operands, and the parts of the transaction that they index, with the node's errors."""

from kforge_script.engine.machine import MAX_ITEM_SIZE, Machine, Stack
from kforge_script.engine.taint import UnknowableError
from kforge_script.script import ScriptError, decode_number
from kforge_script.script.numbers import SMALL_ITEMS, tabulated
from kforge_script.tx import Coin, Input, Output


def empty_stack() -> ScriptError:
    """A few opcodes report a missing operand under this name."""
    return ScriptError("EmptyStack", "the stack has no item left to take")


def too_big(size: int, limit: int = MAX_ITEM_SIZE) -> ScriptError:
    return ScriptError("ElementTooBig", f"an item of {size:,} bytes is over the limit of {limit:,}")


def pop_items(stack: Stack, count: int) -> Stack:
    """The top `count` items, bottom first."""
    start = len(stack) - count
    if start < 0:
        raise IndexError
    items = stack[start:]
    del stack[start:]
    return items


def _small_number(item: bytes) -> int:
    """An index, a count or a size, which must fit in 32 signed bits."""
    value = decode_number(item)
    if -0x8000_0000 <= value <= 0x7FFF_FFFF:
        return value
    raise ScriptError("NumberTooBig", f"{value:,} is too large for an index or a count")


small_number = tabulated(_small_number, SMALL_ITEMS)


def not_negative(*values: int) -> None:
    if min(values) < 0:
        raise ScriptError("InvalidIndex", f"{min(values):,} is negative, so it is no index")


def pop_index(stack: Stack) -> int:
    index = small_number(stack.pop())
    if index < 0:
        not_negative(index)
    return index


def pop_indices(stack: Stack, count: int) -> list[int]:
    indices = list(map(small_number, pop_items(stack, count)))
    if min(indices) < 0:
        not_negative(*indices)
    return indices


def pop_hash(stack: Stack) -> bytes:
    item = stack.pop()
    if len(item) != 32:
        raise ScriptError("InvalidLengthOfBlockHash", f"a hash has 32 bytes, not {len(item):,}")
    return item


def substring(data: bytes, start: int, end: int) -> bytes:
    if 0 <= start <= end <= len(data) and end - start <= MAX_ITEM_SIZE:
        return data[start:end]
    not_negative(start, end)
    if end < start:
        raise ScriptError("InvalidRange", f"the range {start:,} to {end:,} runs backwards")
    if end - start > MAX_ITEM_SIZE:
        raise too_big(end - start)
    message = f"the range {start:,} to {end:,} runs past the end of {len(data):,} bytes"
    raise ScriptError("OutOfBoundsSubstring", message)


def input_at(machine: Machine, index: int) -> Input:
    inputs = machine.tx.inputs
    if 0 <= index < len(inputs):
        return inputs[index]
    message = f"there is no input {index:,}: the transaction has {len(inputs)}"
    raise ScriptError("InvalidInputIndex", message)


def coin_at(machine: Machine, index: int) -> Coin:
    inputs = machine.tx.inputs
    if 0 <= index < len(inputs) and (coin := inputs[index].coin) is not None:
        return coin
    input_at(machine, index)
    raise UnknowableError(f"the script accepts the UTXO of input {index}, which is not known")


def output_at(machine: Machine, index: int) -> Output:
    outputs = machine.tx.outputs
    if 0 <= index < len(outputs):
        return outputs[index]
    message = f"there is no output {index:,}: the transaction has {len(outputs)}"
    raise ScriptError("InvalidOutputIndex", message)
