import pytest

from kforge_script.chain import Simnet
from tests.conftest import installed


@pytest.fixture(scope="session")
def own_node():
    """A second kaspad, for the tests that restart it or put it through a reorg."""
    installed("kaspad")
    with Simnet() as node:
        yield node
