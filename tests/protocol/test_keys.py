import re

import pytest
import zmq

from protocol.plumbing.errors import InputError
from protocol.transport.keys import (
    AgentKeys,
    LearnerKeys,
    add_agent,
    make_keys,
    revoke_agent,
)


@pytest.fixture
def keys(tmp_path):
    assert make_keys(tmp_path)
    return tmp_path


def contents(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


def test_keys_are_made_once(keys):
    before = contents(keys)
    assert not make_keys(keys)
    assert contents(keys) == before


def test_secrets_are_private_and_each_in_one_file(keys):
    add_agent(keys, "lab")
    for folder, own in (
        ("learner", LearnerKeys.load(keys).own),
        ("agent", AgentKeys.load(keys).own),
        ("lab", AgentKeys.load(keys / "lab").own),
    ):
        (holder,) = [path for path, text in contents(keys).items() if own[1] in text]
        assert holder.parent.name == folder
        assert holder.stat().st_mode & 0o077 == 0


def test_adding_and_revoking_change_the_list_of_a_loaded_learner(keys):
    learner = LearnerKeys.load(keys)
    lab = AgentKeys.load(add_agent(keys, "lab"))
    assert lab.learner == learner.own[0]
    assert learner.admitted()[lab.own[0].decode()] == "lab"
    with pytest.raises(InputError, match="admitted already"):
        add_agent(keys, "lab")
    revoke_agent(keys, "lab")
    assert list(learner.admitted().values()) == ["agent"]
    with pytest.raises(InputError, match="these are: agent"):
        revoke_agent(keys, "lab")
    add_agent(keys, "lab")
    assert lab.own[0].decode() not in learner.admitted()  # a revoked key does not come back


@pytest.mark.parametrize("name", ["", "../x", "a/b", ".hidden", "learner", "Learner", "a" * 65])
def test_a_name_that_will_not_do_changes_nothing(keys, name):
    before = contents(keys)
    with pytest.raises(InputError, match="will not do"):
        add_agent(keys, name)
    assert contents(keys) == before


def test_one_folder_is_not_mistaken_for_the_whole_directory(keys):
    before = contents(keys)
    for change in (make_keys, lambda it: add_agent(it, "x"), lambda it: revoke_agent(it, "agent")):
        with pytest.raises(InputError, match="one folder"):
            change(keys / "learner")
    assert contents(keys) == before
    with pytest.raises(InputError, match="not a learner's"):
        LearnerKeys.load(keys / "agent")


def test_failure_12_missing_key_files_are_named(keys):
    with pytest.raises(InputError, match=r"own\.key_secret is missing"):
        LearnerKeys.load(keys / "nowhere")
    (keys / "agent/learner.key").unlink()
    with pytest.raises(InputError, match=r"learner\.key is missing"):
        AgentKeys.load(keys)


@pytest.mark.parametrize(
    "line",
    [
        b"",
        b"secret-key",
        b'secret-key = "short"',
        b'secret-key = "' + b"#" * 40 + b'"',
        b'secret-key = "' + b"\xff" * 40 + b'"',
        b'secret-key = "' + zmq.curve_keypair()[1] + b'"',
    ],
    ids=["none", "bare", "short", "out of range", "not text", "of another pair"],
)
def test_a_damaged_key_is_named(keys, line):
    file = keys / "agent/own.key_secret"
    file.write_bytes(re.sub(b"secret-key = .*", lambda _: line, file.read_bytes()))
    with pytest.raises(InputError, match=r"own\.key_secret"):
        AgentKeys.load(keys)


def test_key_files_survive_a_windows_editor(keys):
    before = AgentKeys.load(keys), LearnerKeys.load(keys).admitted()
    for path, text in contents(keys).items():
        path.write_bytes(b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n\r\n"))
    assert (AgentKeys.load(keys), LearnerKeys.load(keys).admitted()) == before
