import pytest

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


@pytest.fixture
def anyio_backend():
    return "asyncio"
