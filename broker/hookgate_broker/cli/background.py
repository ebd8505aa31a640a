"""The background broker's program. hookgate_hosts.background.starter runs it with a config's path.

It inherits the run folder's lock and holds it for life. Its standard error is the log.
"""

import os
import signal
import sys

from hookgate._transport import process_tuning
from hookgate_broker.errors import ConfigError
from hookgate_hosts.background.folder import MAX_LOG_BYTES, Phase, RunFolder, installation


def main(folder: RunFolder) -> int:
    _detach()
    folder.enter(Phase.STARTING, pid=os.getpid())
    code = installation()
    # These take long to load, and gRPC must not be loaded before the fork.
    with process_tuning.loading():
        process_tuning.prepare_grpc()
        from hookgate_broker.broker import Broker
        from hookgate_broker.cli import log_setup
        from hookgate_broker.cli.commands import serve
        from hookgate_broker.config.load import load

    serve.raise_file_limit()
    try:
        config = load(folder.config)
        addresses = tuple(map(str, config.listen()))

        def record_start() -> None:
            folder.enter(Phase.SERVING, pid=os.getpid(), installation=code, addresses=addresses)

        broker = Broker(config, listen=list(addresses), _on_demand=True)
        with log_setup.to_stderr("text", after_line=lambda: _bound_log(folder)):
            return process_tuning.run(serve.run(broker, config, addresses, record_start))
    except ConfigError as error:
        print(f"cannot start: {error}", file=sys.stderr)
        folder.enter(Phase.FAILED, cause=str(error))
        return 2


def _detach() -> None:
    """Leaves the starter's tree of processes, and drops the signal settings that exec keeps."""
    if os.fork():
        os._exit(0)
    ignored_by_python = {signal.SIGPIPE, signal.SIGXFSZ}
    for number in signal.valid_signals() - ignored_by_python:
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_SETMASK, ())


def _bound_log(folder: RunFolder) -> None:
    log = os.fstat(2)
    if log.st_size >= MAX_LOG_BYTES or log.st_nlink == 0:
        descriptor = folder.open_log()
        for standard in 1, 2:
            os.dup2(descriptor, standard)
        os.close(descriptor)


if __name__ == "__main__":
    sys.exit(main(RunFolder(sys.argv[1])))
