import contextlib
import os
import signal

import pytest
from hypothesis import settings

from adapters import policy
from hookgate._transport import process_tuning
from rig import Rig

# One worker runs each of these folders, since a browser or an agent's library is slow to start.
COSTLY_FOLDERS = {"adapters", "pages"}

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

# A background job starts with SIGINT ignored, and one under nohup with SIGHUP ignored. The
# processes under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGHUP, signal.SIG_DFL)

for name in [name for name in os.environ if name.startswith("HOOKGATE_")]:
    del os.environ[name]


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """On a busy machine, a pass over all that the tests import can outlast a client's patience."""
    with process_tuning.loading():
        return (yield)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """One worker runs all of a file's tests, so that they can share its broker."""
    for item in items:
        folder = item.path.parent.name
        group = folder if folder in COSTLY_FOLDERS else f"{folder}.{item.path.stem}"
        item.add_marker(pytest.mark.xdist_group(group))


@pytest.fixture
def rig():
    rig = Rig()
    yield rig
    rig.close()


@pytest.fixture(scope="module")
def shared_rig():
    rig = Rig()
    yield rig
    rig.close()


@pytest.fixture(scope="module")
def shared_open_rig():
    with contextlib.closing(Rig()) as rig:
        rig.serve()
        yield rig


@pytest.fixture
def open_rig(shared_open_rig):
    """A rig whose broker is in open mode and knows no plugin. A module's tests share the broker."""
    yield shared_open_rig
    shared_open_rig.remove_plugins()


@pytest.fixture(scope="module")
def served(shared_rig):
    policy.serve(shared_rig, "[broker]\nevent_timeout = 60")
    return shared_rig


@pytest.fixture
def gate(served):
    """A rig whose broker runs the test policy."""
    return policy.reset(served)
