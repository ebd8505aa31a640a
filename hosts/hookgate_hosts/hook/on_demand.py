"""What the hook does only when something is wrong. The usual call never loads this module."""

from hookgate._protocol.address import Address
from hookgate_hosts.background import starter
from hookgate_hosts.background.folder import Phase, RunFolder
from hookgate_hosts.hook import http_client


def start_broker(config: str, brokers: list[Address], deadline: float) -> None:
    """Returns once a broker answers at one of the addresses, or raises StartError."""
    folder = RunFolder(config)

    def answers() -> bool:
        if http_client.is_listening(brokers):
            return True
        _check_address(folder, brokers)
        return False

    starter.ensure(folder, answers, deadline)


def _check_address(folder: RunFolder, brokers: list[Address]) -> None:
    """Nobody should wait for a broker that runs, and that listens somewhere else."""
    state = folder.state()
    if state.phase is not Phase.SERVING or set(state.addresses) & set(map(str, brokers)):
        return
    with folder.lock() as lock:
        if lock is None:
            raise starter.StartError(
                f"the broker listens at {', '.join(state.addresses)}, and this hook looks for it "
                f"at {brokers[0]}. Run {folder.command('setup')} in a terminal"
            )


def with_remedy(problem: Exception | str, config: str | None) -> str:
    """Why a call got no real decision, and the command that the user should run."""
    if isinstance(problem, starter.StartError):
        return str(problem)
    if config and starter.is_outdated(RunFolder(config).state()):
        setup = RunFolder(config).command("setup")
        remedy = f"hookgate was upgraded or moved after the broker started: run {setup}"
    elif isinstance(problem, http_client.NoBroker):
        remedy = "Run `hookgate start`, or `hookgate setup` to have it start by itself"
    else:
        remedy = "If this goes on, run `hookgate doctor`"
    return f"{str(problem).rstrip('.')}. {remedy}"
