"""Choosing the input, coin or output that an operand points at."""

from kforge_script.engine.guesses import UnknowableError
from kforge_script.engine.machine import Machine
from kforge_script.script import ScriptError
from kforge_script.tx import Coin, Input, Output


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
    raise UnknowableError(f"the script accepts the coin of input {index}, which is not known")


def output_at(machine: Machine, index: int) -> Output:
    outputs = machine.tx.outputs
    if 0 <= index < len(outputs):
        return outputs[index]
    message = f"there is no output {index:,}: the transaction has {len(outputs)}"
    raise ScriptError("InvalidOutputIndex", message)
