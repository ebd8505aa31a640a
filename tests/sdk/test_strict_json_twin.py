"""strict_json calls the C code of `json` directly, and must read and write just as `json` does."""

import json
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hookgate._protocol import strict_json

VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(-1e9, 1e9) | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
    max_leaves=8,
)
PIECES = [*'[]{},:" \t\n\r\f\v\xa0\ufeff\\\0-.1', "null", '"a"']


@settings(derandomize=True, deadline=None)
@given(VALUES, st.booleans())
def test_it_writes_what_json_writes(value, ascii_only):
    text = json.dumps(value, ensure_ascii=ascii_only, sort_keys=True, separators=(",", ":"))
    assert strict_json.write(value, ascii_only=ascii_only, sort_keys=True) == text.encode()
    assert strict_json.read(text.encode()) == value


@settings(derandomize=True, deadline=None, max_examples=500)
@given(st.lists(st.sampled_from(PIECES), max_size=5).map("".join))
def test_it_reads_only_what_json_reads(text):
    try:
        expected = json.loads(text)
    except ValueError:
        with pytest.raises(strict_json.Unreadable):
            strict_json.read(text.encode())
    else:
        assert strict_json.read(text.encode()) == expected


def test_the_hook_loads_no_json_or_re_until_it_must_explain_an_error():
    script = """if True:
        import sys
        before = set(sys.modules)
        from hookgate_hosts.hook import main
        for name in main.agents.NAMES:
            main.agents.load(name)
        main.addresses("unix:/a")
        main.strict_json.write(main.strict_json.read_spelled(b'{"a": 1.50}'))
        print(sorted({"json", "re", "enum", "importlib"} & set(sys.modules) - before))
        try:
            main.strict_json.read(b'{"a" 1}')
        except main.strict_json.Unreadable as error:
            print(error)
    """
    loaded, error = subprocess.check_output([sys.executable, "-c", script], text=True).splitlines()
    assert loaded == "[]"
    assert error == "Expecting ':' delimiter: line 1 column 6 (char 5)"
