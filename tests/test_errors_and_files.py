import os
import pickle

import pytest

from kforge_script.build import InsufficientFundsError
from kforge_script.errors import InputError
from kforge_script.files import write_file
from kforge_script.rules import Problem, RejectedError
from kforge_script.script import ScriptError
from tests.rules.spends import payment


@pytest.mark.parametrize(
    "error",
    [
        InputError("bad"),
        InsufficientFundsError(5),
        ScriptError("VerifyError", "false", 3),
        RejectedError(payment(), [Problem("TxOutZero", "output 0 pays nothing")]),
    ],
)
def test_an_error_comes_back_whole_from_another_process(error):
    back = pickle.loads(pickle.dumps(error))
    assert (type(back), str(back), vars(back)) == (type(error), str(error), vars(error))


def test_a_pipe_or_a_device_is_never_replaced_by_a_file(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with pytest.raises(InputError, match="not a name that a file can be written to"):
        write_file(pipe, "text")
    assert pipe.is_fifo()
