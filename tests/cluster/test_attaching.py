import signal
import socket

from cluster.fleet import Member, guard, host
from cluster.traffic import Traffic, is_right
from rig import wait_until


def test_a_plugin_is_upgraded_on_every_broker_without_failing_an_event(rig):
    pair = Member(rig).start(), Member(rig).start()
    old = guard(rig, *pair)
    with Traffic(host(rig, pair[0]), host(rig, pair[1])):
        guard(rig, *pair)
        old.terminate()
        assert old.wait(30) == 0


def test_a_hung_broker_and_an_absent_one_do_not_keep_a_plugin_from_the_rest(rig):
    hung, absent, working = Member(rig).start(), Member(rig), Member(rig).start()
    hung.process.send_signal(signal.SIGSTOP)
    guard(rig, hung, absent, working, wait=False)
    wait_until(lambda: working.ready)
    hung.process.send_signal(signal.SIGCONT)
    absent.start()
    wait_until(lambda: hung.ready and absent.ready)


def test_a_plugin_outlives_one_refusal_and_exits_when_every_broker_refuses(rig):
    refusing, accepting = Member(rig, plugin="other").start(), Member(rig).start()
    accepting.process.send_signal(signal.SIGSTOP)  # So that the refusal comes first.
    plugin = guard(rig, refusing, accepting, wait=False)
    plugin.wait_for("does not know this token; still trying")
    accepting.process.send_signal(signal.SIGCONT)
    wait_until(lambda: accepting.ready)
    accepting.stop()
    assert is_right(host(rig, accepting.start()))
    accepting.stop()
    Member(rig, accepting.address, plugin="other").start()
    assert plugin.wait(30) == 1
    assert plugin.log.endswith("refused plugin 'guard': the broker does not know this token\n")


def test_a_new_plugin_exits_if_the_only_broker_that_answers_refuses_it(rig):
    plugin = guard(rig, Member(rig), Member(rig, plugin="other").start(), wait=False)
    assert plugin.wait(30) == 1
    assert "the broker refused plugin 'guard'" in plugin.log


def test_two_names_for_one_broker_make_one_connection(rig):
    member = Member(rig).start()
    alias = Member(rig, member.address.replace("127.0.0.1", "localhost"))
    plugin = guard(rig, member, alias, wait=False)
    plugin.wait_for("is attached")
    plugin.terminate()
    assert plugin.wait(30) == 0
    assert plugin.log.count("is attached") == 1


def test_a_plugin_that_no_broker_answers_stops_cleanly(rig):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        plugin = guard(rig, Member(rig, f"127.0.0.1:{silent.getsockname()[1]}"), wait=False)
        with silent.accept()[0]:
            plugin.terminate()
            assert (plugin.wait(30), plugin.log) == (0, "")
