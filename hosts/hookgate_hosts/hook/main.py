"""The process of hookgate-hook. A new one starts for each event, so it does only what it must.

Loading the program takes several times as long as running it. So with --standby, the event goes
to a process that has it loaded already. The modules that are imported at the top here are all that
such an event needs, and they import nothing that is slow to load.
"""

import gc
import os
import sys

from hookgate_hosts.hook import handover
from hookgate_hosts.hook.process import REFUSED, Outcome, Process
from hookgate_hosts.ownership import check_private


def main() -> None:
    if sys.argv[1:2] == [handover.BE_STANDBY]:
        _load_site()
        from hookgate_hosts.hook import standby

        standby.main()
    # The process is short. Collections would only slow its imports, and reading a large event.
    gc.disable()
    try:
        outcome = _outcome()
        if outcome.text:
            print(outcome.text, file=sys.stderr if outcome.code else sys.stdout, flush=True)
    except Exception as error:  # With any other exit code, most agents would go ahead.
        outcome = Outcome(REFUSED, f"hookgate refused this: its hook failed: {error}")
        print(outcome.text, file=sys.stderr, flush=True)
    os._exit(outcome.code)  # An ordinary exit would first take every module apart.


def _outcome() -> Outcome:
    path = handover.socket_path()
    if path is None:
        return _run_here(Process())
    try:
        return handover.run(path)
    except handover.HandedBack as back:
        return _run_here(Process(back.input))
    except handover.NoStandby:
        outcome = _run_here(Process())
    if outcome.went_well:
        _start_standby(path)
    return outcome


def _run_here(process: Process) -> Outcome:
    _load_site()
    from hookgate_hosts.hook import program

    return program.run(process)


def _load_site() -> None:
    if sys.flags.no_site:
        import site

        site.main()


def _start_standby(path: str) -> None:
    import fcntl

    folder = os.path.dirname(path)
    try:
        os.makedirs(os.path.dirname(folder), 0o700, exist_ok=True)
        os.makedirs(folder, 0o700, exist_ok=True)
        check_private(folder)
        with open(f"{path}.lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            from hookgate_hosts.hook import standby

            standby.launch(path, lock.fileno())
    except OSError:
        pass  # One is running and busy, or none can run here. Hooks work without one.
