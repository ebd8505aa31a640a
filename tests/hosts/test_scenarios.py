"""Every scenario on every real coding agent. Choose agents with -k, such as "claude or codex"."""

import pytest

from hosts.drivers import DRIVERS
from hosts.expected import EXPECTED, Fault
from hosts.scenarios import SCENARIOS

pytestmark = [pytest.mark.hosts, pytest.mark.timeout(600)]


class KnownFault(Exception):
    """The one failure that is expected of a faulty cell, so that a broken driver still shows."""


def cells():
    for name in DRIVERS:
        for scenario in SCENARIOS:
            expected = EXPECTED[name][scenario]
            marks = []
            if isinstance(expected, Fault):
                marks = [pytest.mark.xfail(reason=expected.reason, raises=KnownFault, strict=True)]
            yield pytest.param(name, scenario, expected, id=f"{name}-{scenario}", marks=marks)


@pytest.mark.parametrize(("agent", "scenario", "expected"), list(cells()), indirect=["agent"])
def test_scenario(agent, scenario, expected):
    outcome = SCENARIOS[scenario](agent)
    if isinstance(expected, Fault):
        if outcome is expected.today:
            raise KnownFault(outcome)
        assert outcome is expected.right
    else:
        assert outcome is expected
