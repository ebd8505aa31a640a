import gc
import os
import signal

import pytest
from hypothesis import settings

from adapters import policy
from rig import Rig

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

# A background job starts with SIGINT ignored, and one under nohup with SIGHUP ignored. The
# processes under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGHUP, signal.SIG_DFL)

for name in [name for name in os.environ if name.startswith("HOOKGATE_")]:
    del os.environ[name]


def pytest_collection_finish():
    """On a busy machine, a pass over all that the tests import can outlast a client's patience."""
    gc.freeze()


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
def served(shared_rig):
    policy.serve(shared_rig, "[broker]\nevent_timeout = 60")
    return shared_rig


@pytest.fixture
def gate(served):
    """A rig whose broker runs the test policy."""
    return policy.reset(served)
