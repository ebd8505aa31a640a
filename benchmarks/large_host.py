"""A host that sends nested payloads of the given size, one after another.

Each line on stdin starts or stops it, and is answered with a line once that has happened.
"""

import json
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

from benchmarks.case import Case
from benchmarks.deployment import HOOK
from hookgate import Client


def send_until(stop: threading.Event, gate: Client, payload: bytes) -> None:
    while not stop.is_set():
        decision = gate.emit(HOOK, payload)
        if not decision.proceed:
            raise RuntimeError(f"a large event was refused: {decision.reason}")


def main() -> None:
    parameters = Case(size=int(sys.argv[1]), nested=True).parameters()
    event = {"toolName": "exec", "parameters": parameters}
    payload = json.dumps(event, separators=(",", ":")).encode()
    with Client() as gate, ThreadPoolExecutor(1) as thread:
        while sys.stdin.readline():
            stop = threading.Event()
            sending = thread.submit(send_until, stop, gate, payload)
            print("started", flush=True)
            sys.stdin.readline()
            stop.set()
            sending.result()
            print("stopped", flush=True)


if __name__ == "__main__":
    main()
