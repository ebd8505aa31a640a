import pytest

from setup.machine import Machine


@pytest.fixture
def machine():
    machine = Machine()
    yield machine
    machine.close()
