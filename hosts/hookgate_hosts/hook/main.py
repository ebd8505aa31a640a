"""The process of hookgate-hook. A new one starts for each event, so it does only what it must."""

import gc
import os


def main() -> None:
    # The process is short. Collections would only slow its imports, and reading a large event.
    gc.disable()
    from hookgate_hosts.hook import program

    # The program flushes what it prints. An ordinary exit would first take every module apart.
    os._exit(program.run())
