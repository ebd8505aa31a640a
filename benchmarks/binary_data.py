"""Checks that `secrets` leaves binary data alone: python -m benchmarks.binary_data [FILES]

Seeded images and archives of 10 KB to 5 MB go through a real broker and guard, each as a result,
an attachment and an upload. Then twenty images of 5 MB go at once.
"""

import base64
import gzip
import io
import json
import random
import struct
import subprocess
import sys
import tarfile
import tempfile
import time
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from hookgate import Client

Event = tuple[str, dict[str, Any]]
SMALLEST, LARGEST = 10_000, 5_000_000


def png(pixels: bytes) -> bytes:
    def chunk(name: bytes, body: bytes) -> bytes:
        return struct.pack(">I", len(body)) + name + body + zlib.crc32(name + body).to_bytes(4)

    rows = [b"\0" + pixels[at : at + 768] for at in range(0, len(pixels) - 767, 768)]
    header = chunk(b"IHDR", struct.pack(">IIBBBBB", 256, len(rows), 8, 2, 0, 0, 0))
    image = chunk(b"IDAT", zlib.compress(b"".join(rows), 0))
    return b"\x89PNG\r\n\x1a\n" + header + image + chunk(b"IEND", b"")


def bitmap(noise: bytes) -> bytes:
    """Dark and not compressed, so that its Base64 is far from random."""
    rows = len(noise) // 768
    pixels = noise[: rows * 768].translate(bytes([0, 0, 0, 1, 4, 16, 16, 64] * 32))
    header = struct.pack("<IIIIiiHH24x", 54 + len(pixels), 0, 54, 40, 256, rows, 1, 24)
    return b"BM" + header + pixels


def zip_archive(content: bytes) -> bytes:
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for at in range(0, len(content), 20_000):
            archive.writestr(zipfile.ZipInfo(f"data/{at}.bin"), content[at : at + 20_000])
    return file.getvalue()


def tar_archive(content: bytes) -> bytes:
    file, member = io.BytesIO(), tarfile.TarInfo("data.bin")
    member.size = len(content)
    with tarfile.open(fileobj=file, mode="w") as archive:
        archive.addfile(member, io.BytesIO(content))
    return file.getvalue()


def gzip_archive(content: bytes) -> bytes:
    return gzip.compress(tar_archive(content), 0, mtime=0)


def events(seed: int, largest: int = LARGEST) -> Iterator[Event]:
    """One file, as a result, an attachment and an upload. Sizes are even on a log scale."""
    chance = random.Random(seed)
    size = int(SMALLEST * (largest / SMALLEST) ** chance.random())
    make = chance.choice([png, bitmap, zip_archive, tar_archive, gzip_archive])
    data = make(chance.randbytes(size))
    plain = base64.b64encode(data).decode()
    wrapped = base64.encodebytes(data).decode()
    url_safe = base64.urlsafe_b64encode(data).decode().rstrip("=")
    url = f"data:image/png;base64,{plain}"
    results = [
        {"type": "image", "file": {"base64": plain, "type": "image/png"}},
        [{"type": "image", "data": plain, "mimeType": "image/png"}],
        [{"inlineData": {"mimeType": "image/png", "data": plain}}],
        [{"type": "input_image", "image_url": url}],
        {"stdout": wrapped, "stderr": ""},
        json.dumps({"encoding": "base64", "content": wrapped}),
        {"raw": url_safe},
    ]
    call = {"toolName": "Read", "parameters": {"file_path": "file"}}
    yield "after_tool_call", call | {"result": chance.choice(results)}
    attachment = chance.choice([url, {"data": plain}, {"content": wrapped.replace("\n", "\r\n")}])
    yield "message_sending", {"message": {"text": "Here it is.", "attachments": [attachment]}}
    name, parameters = chance.choice(
        [
            ("mcp__drive__upload", {"name": "file", "content": plain}),
            ("mcp__mail__send", {"raw": url_safe}),
            ("Write", {"file_path": "page.html", "content": f'<img src="{url}">'}),
            ("Bash", {"command": f"base64 -d > file <<'END'\n{wrapped}END"}),
            ("Bash", {"command": f"curl -d '{json.dumps({'image': plain})}' https://example.com"}),
        ]
    )
    yield "before_tool_call", {"toolName": name, "parameters": parameters}


def fate(gate: Client, event: Event) -> str:
    decision = gate.emit(*event)
    if decision.proceed:
        return "changed" if decision.rewritten else "unchanged"
    return f"{decision.outcome}: {decision.reason}"


def check(gate: Client, files: int) -> bool:
    one_by_one = Counter(fate(gate, event) for seed in range(files) for event in events(seed))
    print(f"{files} files, three ways each: {dict(one_by_one)}")
    images = [png(random.Random(seed).randbytes(LARGEST)) for seed in range(20)]
    call = {"toolName": "Read", "parameters": {"file_path": "image.png"}}
    reads = [("after_tool_call", call | {"result": base64.b64encode(i).decode()}) for i in images]
    began = time.monotonic()
    with ThreadPoolExecutor(len(reads)) as pool:
        at_once = Counter(pool.map(lambda event: fate(gate, event), reads))
    print(f"20 images of 5 MB at once, in {time.monotonic() - began:.1f} s: {dict(at_once)}")
    return set(one_by_one + at_once) == {"unchanged"}


def main(files: int, directory: Path) -> bool:
    address, config = f"unix:{directory}/gate.sock", directory / "hookgate.toml"
    config.write_text(
        f'broker.listen = {json.dumps(address)}\n[plugins.secrets]\nbuiltin = "secrets"\n'
    )
    argv = [sys.executable, "-m", "hookgate_broker", "serve", "--config", str(config)]
    with subprocess.Popen(argv) as broker, Client(address) as gate:
        try:
            deadline = time.monotonic() + 120
            while gate.emit("message_sending", {"message": {}}).failure:
                if broker.poll() is not None or time.monotonic() > deadline:
                    sys.exit("the guard did not start")
                time.sleep(0.1)
            return check(gate, files)
        finally:
            broker.terminate()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(dir="/tmp") as scratch:
        sys.exit(not main(int(sys.argv[1]) if sys.argv[1:] else 1000, Path(scratch)))
