import pytest

from tests.table.stage import InMemory


@pytest.fixture
def stage(tmp_path):
    made = InMemory(tmp_path)
    yield made
    made.stop_house()


@pytest.fixture
def table(stage):
    """A stage whose house has one room open."""
    stage.open_house()
    stage.open_rooms()
    return stage
