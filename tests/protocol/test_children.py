import subprocess

from protocol.plumbing.processes import Child

ECHO = "from protocol.plumbing.processes import parent; parent().send(parent().recv() + 1)"
STUBBORN = """
import signal, time
from protocol.plumbing.processes import parent
signal.signal(signal.SIGTERM, signal.SIG_IGN)
parent().send("ready")
time.sleep(600)
"""
GRANDPARENT = f"""
import time
from protocol.plumbing.processes import Child, parent
child = Child("builtins:exec", {STUBBORN!r}, {{}})
parent().send(child.connection.recv())
time.sleep(600)
"""


def test_messages_go_both_ways():
    with Child("builtins:exec", ECHO, {}) as child:
        child.connection.send(1)
        assert child.connection.recv() == 2


def test_a_child_that_ignores_signals_ends_when_its_parent_is_killed():
    with Child("builtins:exec", GRANDPARENT, {}, stdout=subprocess.PIPE) as middle:
        assert middle.connection.recv() == "ready"
        middle.kill()
        assert middle.communicate(timeout=60) == (b"", None)  # both have closed their output
