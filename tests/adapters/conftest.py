import pytest

from adapters import policy


@pytest.fixture(scope="module")
def served(shared_rig):
    policy.serve(shared_rig, "[broker]\nevent_timeout = 60")
    return shared_rig


@pytest.fixture
def gate(served):
    """A rig whose broker runs the test policy."""
    return policy.reset(served)
