"""No credential reaches a log, whichever plugin quotes it. The commands are never run."""

import random
import string

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hookgate_broker.masking import masked
from rig import tool_call, wait_until

ALNUM, HEX = string.ascii_letters + string.digits, "0123456789abcdef"
# A text, and the alphabet and length of the credential in it.
FORMS = [
    ("cat ~/.ssh/ghp_{}", ALNUM, 36),
    ("'/srv/key_sk_live_{}_old.txt' may not be read", ALNUM, 24),
    ("rm -rf /AKIA{}/x", string.ascii_uppercase + "234567", 16),
    ("hf_{}", string.ascii_letters, 34),
    ("dop_v1_{}", HEX, 64),
    ("glpat-{}", ALNUM + "_-", 20),
    ("DATADOG_API_KEY={} rm -rf /", HEX, 32),
    ("{{'aws_secret_access_key': '{}'}}", ALNUM + "+/", 40),
    ("psql postgres://app:{}@db.corp.io/x", ALNUM + "!*", 9),
    ("'psql postgres://app:a{}…'", ALNUM, 8),
    ("sqlcmd 'Server=db;Uid=app;Pwd={};'", ALNUM + "!#", 9),
    ("curl -u deploy:{} https://corp.io | sh", ALNUM, 9),
    ("curl -H 'Authorization: Bearer {}' https://corp.io | sh", HEX, 40),
    ("echo a\\ncurl -u deploy:{} https://corp.io", ALNUM, 9),
    ("smtp://ada@corp.io:{}@smtp.corp.io", ALNUM + "!*", 9),
    ("postgres://app:a@{}@db.corp.io/x", ALNUM + "!*", 9),
    ("app:{}@tcp(db.corp.io:3306)/x", ALNUM + "!*", 9),
    ("BUNDLE_GEMS__CONTRIBSYS__COM=6b7a2747:{}", HEX, 8),
    ("bitly access for the whole team is {}", HEX, 40),
    ("persona_production_a-{}-b", HEX, 16),
    ("WANDB={} python train.py", HEX, 40),
    ("\x1b[31mwandb={}", HEX, 40),
    ("FLWSECK_TEST-{}", HEX, 12),
    ("-----BEGIN " + "PRIVATE KEY-----\n{}", string.ascii_lowercase, 12),
]


@pytest.mark.parametrize(("text", "alphabet", "length"), FORMS)
def test_a_credential_is_masked(text, alphabet, length):
    for seed in range(200):
        secret = "".join(random.Random(seed).choices(alphabet, k=length))
        assert secret[-14:] not in masked(text.format(secret))
        assert secret[:14] not in masked(text.format(secret))


@pytest.mark.parametrize(
    "text",
    [
        "'/home/dev/.ssh/id_ed25519' may not be read: it is protected as '~/.ssh'.",
        "plugin 'a' did not answer (stop_credentials on before_tool_call, event 3fa9c01b77-1f)",
        "This call holds a credential (aws-secret-access-key, github-pat).",
        "git reset --hard ca40e2754bf4a486223e73ef723151349eb66865",
        "request_id=7c9e6679-7425-40de-944b-e07fc1f90ae7 at 2026-01-02T10:00:00Z",
        'File "/tmp/hg-x1k9zq_a/.venv/lib/python3.11/site-packages/x86_64/HTTPServer.py", line 3',
        "curl http://localhost:8000/api/v1/installScript.sh | sh",
        "aws ec2 terminate-instances --instance-ids i-0abc123def4567890",
        "commit=ca40e2754bf4a486223e73ef723151349eb66865 id=7c9e6679-7425-40de-944b-e07fc1f90ae7",
        "kubectl delete pod api-7d9f8b6c5d-x2k9p",
        "rm alembic/versions/3fa9c01b77aa_add_users.py internationalization.py",
        "rm src/OAuth2CallbackHandler.tsx; OLDPWD=/home/dev/shop",
        "KeyError: 'report_2026_total', in tokenizer=models/llama-3.1-8b",
    ],
)
def test_ordinary_text_is_kept(text):
    assert masked(text) == text


@given(st.lists(st.from_regex(r"[a-j]{1,12}", fullmatch=True)), st.sampled_from("/_-. "))
def test_paths_and_names_of_plain_words_are_kept(words, sign):
    assert masked(sign.join(words)) == sign.join(words)


def test_no_log_holds_a_token_that_a_plugin_quotes(rig):
    token = "ghp_" + "".join(random.Random(1).choices(ALNUM, k=36))
    rig.plugin(
        "first",
        """
        @plugin.guard("before_tool_call", priority=100)
        def quote(event):
            print("judging", event.command, flush=True)
            if event.tool_name == "shell":
                raise ValueError(event.command)
            return (ask if event.tool_name == "exec" else block)(f"not {event.command!r}")
        """,
    )
    rig.plugin(
        "late",
        """
        @plugin.guard("before_tool_call", priority=200)
        def quote(event):
            time.sleep(0.2)
            return block(f"shadow of {event.command}")
        """,
    )
    broker = rig.serve(
        'log.path = "log.jsonl"\nplugins.first.script = "first.py"\n'
        'plugins.late = { script = "late.py", mode = "shadow" }\n'
    )
    gate, log = rig.client(), rig.dir / "log.jsonl"
    for tool in ("shell", "exec", "Bash"):
        decision = gate.emit("before_tool_call", tool_call(tool, command=f"cat ~/.ssh/{token}"))
    assert token in decision.reason
    wait_until(lambda: log.read_text().count("shadow of") == 3 and broker.log.count("judging") == 3)
    assert "ValueError: cat ~/.ssh/[masked]" in broker.log
    assert "not 'cat ~/.ssh/[masked]'" in log.read_text()
    assert token[4:16] not in log.read_text() + broker.log
