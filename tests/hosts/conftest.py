import pytest

from adapters import policy
from hosts import adviser
from hosts.drivers import DRIVERS
from hosts.scripted_api import ScriptedApi


@pytest.fixture(scope="module")
def broker_rig(shared_rig):
    """The broker that a module's coding agents share."""
    adviser.serve(shared_rig)
    return shared_rig


@pytest.fixture
def agent(request, rig, broker_rig):
    """The driver that the test's parameter names, with a project and a home of its own."""
    driver = DRIVERS[request.param]
    with ScriptedApi(driver.protocol) as api:
        yield driver(rig, api, policy.reset(broker_rig))
        api.shutdown()
