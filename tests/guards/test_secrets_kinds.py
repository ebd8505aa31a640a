"""What `secrets` takes for a credential, and the look-alikes that it leaves alone."""

import base64
import hmac
import json
import random
import string
import time

import pytest

from hookgate_broker.testing import Harness
from hookgate_guards import secrets
from hookgate_guards._base.entry import Entry
from rig import tool_call

RANDOM = random.Random(5)
HEX = "0123456789abcdef"


def fake(length, alphabet=string.ascii_letters + string.digits):
    return "".join(RANDOM.choices(alphabet, k=length))


def jwt(key=b"", **claims):
    def encode(data):
        return base64.urlsafe_b64encode(data).rstrip(b"=").decode()

    parts = ({"alg": "HS256", "typ": "JWT"}, claims)
    signed = ".".join(encode(json.dumps(part, separators=(",", ":")).encode()) for part in parts)
    signature = hmac.digest(key or RANDOM.randbytes(32), signed.encode(), "sha256")
    return f"{signed}.{encode(signature)}"


STRONG, STRIPE, GOOGLE = fake(18), "sk_" + "live_" + fake(24), "AIza" + fake(35)
LATER = 4_000_000_000


@pytest.fixture(scope="module")
def harness():
    secrets._rules().result()
    return Harness(secrets.build(Entry("secrets")))


@pytest.mark.parametrize(
    "text",
    [
        "export DATABASE_URL=postgresql://shop:shop@localhost:5432/shop_test && pytest",
        "curl http://testuser:testpass@localhost:8000/health",
        "DATABASE_URL=postgresql://app:change-me@db:5432/app\n",
        "DATABASE_URL: postgresql://shop:shop@db:5432/shop\n",
        "mongodb://root:hunter2@127.0.0.1:27017/x amqp://app:shop_dev_pw@rabbit/",
        "mysql://app:s3cr3t@host.docker.internal/x https://bob:letmein@proxy.example.com",
        "postgres://app:CHANGE_ME@db.corp.io/x postgres://app:<password>@db.corp.io/x",
        "postgres://app:{password}@db.corp.io/x redis://:${REDIS_PASSWORD:-x}@cache.corp.io",
        "curl -u admin:letmein99 http://localhost:3000/api",
        "curl -H 'Authorization: Bearer dev-token-123' localhost:3000/api",
        "curl -H 'Authorization: Basic YWRtaW46YWRtaW4xMjM=' http://127.0.0.1/",
        f'export const db = createClient(url, "{jwt(iss="supabase", role="anon", exp=LATER)}");\n',
        f'EXPIRED = "{jwt(sub="1", exp=1000000000)}"\n',
        jwt(b"your-256-bit-secret", sub="42", name="Ada", iat=1516239022),
        jwt(sub="1234567890", name="John Doe", iat=1516239022),
        f'const config = {{\n  apiKey: "{GOOGLE}",\n  authDomain: "shop.firebaseapp.com",\n}};',
        f'<script src="https://maps.googleapis.com/maps/api/js?key={GOOGLE}&v=3">',
        f"posthog.init('phc_{fake(43)}') pk_live_{fake(24)}",
        f"MAPBOX_TOKEN=pk.{fake(60)}.{fake(22)}",
        f"DISCORD_CLIENT_ID={fake(18, string.digits)}",
        "deepgram: ca40e2754bf4a486223e73ef723151349eb66865\n",
        "cloudflare-sdk: ca40e2754bf4a486223e73ef723151349eb66865\n",
        f"sentry_cli_sha256 = '{fake(64, HEX)}'\nDATADOG_AGENT_MD5={fake(32, HEX)}",
        f"cache-key: {fake(40, HEX)}\nnetlify_commit: {fake(40, HEX)}",
        "class BSATransformerEncoderLayerFactory: lip_sync_model_checkpoint_path",
        "Server=localhost;Database=shop;User Id=sa;Password=Your_password123;",
        "Server=sql.corp.io;Database=shop;User Id=app;Password=${DB_PASSWORD};",
        'f"DRIVER={driver};SERVER={server};UID={user};PWD={password};"',
        '"Server=" + host + ";Database=shop;Password=" + password + ";"',
        "host = settings.host; password = read_password(); user = 'me';",
        "connect(host=host, dbname=name, password=db_password)",
        "http://localhost:3000?email=ada@corp.io ssh://git@corp.io:2222/shop.git",
        "mongodb://app:hunter2@mongo1:27017,mongo2:27017/x?appName=ada@corp.io",
        '"mongodb://app:"+password+"@db.corp.io"',
        'root:letmein@tcp(127.0.0.1:3306)/x "%s:%s@tcp(%s)/%s" app:${DB_PW}@tcp(db.corp.io)/x',
        "Public key: RRM1dGqnDFsCJXBTHky16vi1ob/lCgFFn+yOhIay/hoA7Qx2Lm9Zt4Vb",
        "Public key: RRM1dGqnDFsCJXBTHky16vi1ob/lCgFFn+yOhIay/hoa=",
        "key: NrmYdnEuaeAPQFztiWVUGiWdTwe0J/3aPU6aoJGW/8oifm/rlqSTof2mUzLmx0ZC",
        '{"key": "BdPDt1JTki98wpTrTtGfDsveMogepLKrBDPKd6aS//9YBI406Q76GJfwfWvqgZd05LKeBJl6KGSe'
        'uNEcVWK6pQ=="}',
        "cache_key=NHCAO7uz+SGIJCP54h8SHlAxiYyUev1pabPRg344+OI=",
        "cache_key=i0bvrkiTL8O64HLHhTrCPHOdUHbEbozxlrcbMvtF+aeGJroDJxcA3ipirhdYfeJO",
        "Host key SHA256:RRM1dGqnDFsCJXBTHky16vi1ob/lCgFFn+yOhIay/ho",
        "HOST=box.corp.io\nPWD=/home/dev/shop\nOLDPWD=/home/dev",
    ],
    ids=lambda text: text[:25],
)
def test_look_alikes_are_neither_changed_nor_stopped(harness, text):
    decision = harness.emit("after_tool_call", tool_call() | {"result": text})
    assert decision.payload["result"] == text
    assert harness.emit("before_tool_call", tool_call("Write", content=text)).proceed


@pytest.mark.parametrize(
    ("template", "secret"),
    [
        ("postgresql://shop:{}@db.corp.io/shop", STRONG),
        ("postgresql://shop:{}@localhost/shop", STRONG),
        ("postgresql+asyncpg://shop:{}@10.0.3.4/shop", "Summer2026!"),
        ("mongodb+srv://shop:{}@cluster0.ab1cd.mongodb.net/shop", STRONG),
        ('cs = "Server=tcp:sql.corp.net,1433;Database=shop;User ID=app;Password={};A=1;";', STRONG),
        ("Driver={{ODBC Driver 18}};Server=sql.corp.io;UID=app;PWD={}", STRONG),
        ("DSN=shop;UID=app;PWD={{{}}};", f"{fake(6)};{fake(9)}"),
        ('"Default": "Host=pg.corp.io;Username=app;Password={}"', "Tr0ub4dor&3!x"),
        ("Password={};Data Source=sql.corp.io;Initial Catalog=shop", STRONG),
        ("Server=sql.corp.io; Uid=app; Pwd='{}';", f"{fake(8)} ;{fake(8)}"),
        ("jdbc:sqlserver://sql.corp.io:1433;user=app;password={};encrypt=true", STRONG),
        ("jdbc:postgresql://pg.corp.io/shop?user=app&password={}&ssl=true", STRONG),
        ("jdbc:oracle:thin:app/{}@//ora.corp.io:1521/shop", STRONG),
        ("host=pg.corp.io dbname=shop user=app password={} sslmode=require", STRONG),
        ("host=pg.corp.io user=app password={}", STRONG),
        ("mongodb://app:{}@mongo1:27017,mongo2.corp.io:27017/shop", "orange77"),
        ("postgres://app:{}@prod-db/shop", "Summer2026!"),
        ("mongodb://app:{}@db.corp.io/shop", "k3'fj29Qm"),
        ("postgres://app:{}@db.corp.io/shop", "Xk3@fj29Qm1z"),
        ("smtp://ada@corp.io:{}@smtp.corp.io:587", STRONG),
        ('sql.Open("mysql", "app:{}@tcp(db.corp.io:3306)/shop")', STRONG),
        ("(BUNDLE_GEMS__CONTRIBSYS__COM={})", "6b7a2747:3834e939"),
        ("airtable_token={},", "GUJ98QB9G.v1.3QGSIF.6a9e691"),
        ("(sonar.token={})", "6dh1_z1zu=34iwz1-7mv3=4-axldpc76t-kk19_6"),
        ("{}", jwt(iss="supabase", role="service_role", exp=LATER)),
        ("{}", jwt(sub="someone", exp=int(time.time()) - 60)),
        ("GEMINI_API_KEY={}", GOOGLE),
        ("NEXT_PUBLIC_STRIPE_KEY={}", STRIPE),
        ("run it with heroku={}.", "affa9687-2be3-b740-40c0-0e4a8a2caa56"),
        ("run it with WANDB={}.", "81be1e626fe5148a8637c84a9e4f1618f025733b"),
        ("WANDB={}", "81be1e626fe5148a8637c84a9e4f1618f025733b"),
        ('{{"heroku": "{}"}}', "affa9687-2be3-b740-40c0-0e4a8a2caa56"),
        ("CLOUDFLARE_API_TOKEN={}", fake(40, HEX)),
        ("DATADOG_API_KEY={}", fake(32, HEX)),
        ("out=$(curl https://corp.io -u {})", f"deploy:{fake(10)}"),
        ("{}", json.dumps({"a": 1, "client_secret": fake(24), "refresh_token": fake(60), "b": 2})),
        ("AWS_SECRET_ACCESS_KEY={}/path", "gjGQ6SOVCIcWo5OshpNR" + "geGKynLasC7N2Dop7Rtb"),
        ("aws_secret_access_key: {}/a/b", "gjGQ6SOVCIcWo5OshpNRg/" + "GKynLasC7N2Dop7Rtb"),
        (
            "aws_secret_key={}/Backups/2026/db/latest1",
            "gjGQ6SOVCIcWo5OshpNR" + "geGKynLasC7N2Dop7Rtb",
        ),
        ("aws_secret_key={}/id=5", "gjGQ6SOVCIcWo5OshpNR" + "geGKynLasC7N2Dop7Rtb"),
        ("HEROKU_PRODUCTION_API_KEY={}@corp.io", "affa9687-2be3-b740-40c0-0e4a8a2caa56"),
        ("{{ heroku_key: {}, app: shop }}", "affa9687-2be3-b740-40c0-0e4a8a2caa56"),
        ("key_{}/path", STRIPE),
        ("key_{}_old/a/b/c/d/e/f/g", STRIPE),
        ("key_{}", STRIPE),
        ("old_stripe_key_{}_backup_2026.txt", STRIPE),
        ("MY_KEY_{}", "hf_" + fake(34, string.ascii_letters)),
        ("backup-{}-of-the-day", f"sk-ant-api03-{fake(40)}_-{fake(51)}AA"),
        ("session_{}", jwt(sub="someone", exp=LATER)),
    ],
    ids=lambda text: text[:12],
)
def test_only_the_credential_is_redacted_and_a_call_with_it_is_blocked(harness, template, secret):
    text, (before, after) = template.format(secret), template.format("\0").split("\0")
    redacted = harness.emit("after_tool_call", tool_call() | {"result": text}).payload["result"]
    assert redacted.startswith(f"{before}[REDACTED ")
    assert redacted.endswith(f"]{after}")
    assert secret[-8:] not in redacted
    assert harness.emit("before_tool_call", tool_call("Write", content=text)).outcome == "block"


def test_the_agent_reads_an_error_without_its_credential(harness):
    error = f"401 for {STRIPE}: the key is revoked"
    decision = harness.emit("after_tool_call", tool_call() | {"error": error})
    assert (decision.outcome, decision.failure) == ("block", None)
    assert "401 for [REDACTED stripe-access-token]: the key is revoked" in decision.reason


def test_a_scan_that_runs_out_of_time_is_a_failure(harness, monkeypatch):
    monkeypatch.setattr("hookgate_guards.secrets.scanner._MAX_SECONDS", -1)
    decision = harness.emit("before_tool_call", tool_call(command="echo never seen before"))
    assert (decision.outcome, decision.failure) == ("block", "error")
