"""The guards read the parameters that Copilot CLI, OpenCode and VS Code give their file tools."""

import pytest

from hookgate_broker.testing import Harness
from hookgate_guards import paths
from hookgate_guards._base.entry import Entry
from hookgate_guards.shell import files, tool_writes
from rig import tool_call


@pytest.mark.parametrize(
    ("given", "stopped"),
    [
        ({"paths": "../private", "output_mode": "content"}, True),
        ({"paths": [".", "../private"], "output_mode": "content"}, True),
        ({"paths": "../private"}, False),  # It lists only the files' names.
    ],
)
def test_copilots_search_is_judged_in_the_folders_that_it_names(tmp_path, given, stopped):
    (tmp_path / "project").mkdir()
    (tmp_path / "private").mkdir()
    (tmp_path / "private/.env").write_text("DB_PASS=otter-42\n")
    tables = {"plugins": {"paths": {"hooks": ["before_tool_call"]}}}
    entry = Entry("paths", tmp_path / "hookgate.toml", tables)
    config = {"plugins": {"paths": {"settings": {"no_read": [".env"]}}}}
    context = {"host": "copilot", "cwd": str(tmp_path / "project")}
    call = tool_call("Grep", pattern="DB_PASS", **given) | {"context": context}
    decision = Harness(paths.build(entry), config=config).emit("before_tool_call", call)
    assert (decision.outcome != "pass") is stopped


def test_a_deletion_in_opencodes_patch_is_seen():
    patch = {"patchText": "*** Begin Patch\n*** Delete File: a\n*** End Patch"}
    assert tool_writes.deleted_by_file_tool("apply_patch", ["a"], patch) == ["a"]


@pytest.mark.parametrize(
    "parameters",
    [
        {"file_text": "new"},
        {"old_str": "old", "new_str": "new"},
        {"oldString": "old", "newString": "new"},
    ],
)
def test_the_text_that_a_tool_will_write_is_foreseen(tmp_path, parameters):
    path = tmp_path / "a"
    path.write_text("old")
    writes = tool_writes.of_file_tool("Edit", [str(path)], parameters)
    assert writes.named == {str(path): files.checksum(b"new")}
