import os

import pytest
from hypothesis import settings

from rig import Rig

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

for name in [name for name in os.environ if name.startswith("HOOKGATE_")]:
    del os.environ[name]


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
