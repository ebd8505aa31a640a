import inspect

import pytest

from mcp_proxy.in_process import run
from mcp_proxy.wire import Wire


@pytest.fixture(scope="module")
def shared_wire(served):
    wire = Wire(served, "--name", "box")
    yield wire
    wire.close()


@pytest.fixture
def wire(gate, shared_wire):
    yield shared_wire
    shared_wire.assert_quiet()


def pytest_pyfunc_call(pyfuncitem):
    """Runs the tests that are coroutines."""
    test = pyfuncitem.obj
    if not inspect.iscoroutinefunction(test):
        return None
    run(test(**{name: pyfuncitem.funcargs[name] for name in inspect.signature(test).parameters}))
    return True
