"""hookgate conformance"""

import asyncio
import math
import sys
from collections import Counter

import click

from hookgate.typos import unknown
from hookgate_broker.cli.options import BadInput, echo_json, json_option
from hookgate_broker.cli.signals import treat_sigterm_as_ctrl_c
from hookgate_broker.conformance import suite
from hookgate_broker.conformance.fake_broker import CannotStart
from hookgate_broker.conformance.suite import CHECKS
from hookgate_broker.safe_text import printable

_COLOURS = {"pass": "green", "FAIL": "red", "warn": "yellow", "skip": None}
_NAME_WIDTH = max(map(len, CHECKS))


@click.command(context_settings={"allow_interspersed_args": False})
@click.argument("command", nargs=-1, required=True)
@click.option("--strict", is_flag=True, help="Fail on a `should` too.")
@click.option("--only", metavar="CHECK", multiple=True, help="Run this check. May be repeated.")
@click.option(
    "--timeout",
    metavar="SECONDS",
    type=float,
    default=10,
    show_default=True,
    help="How long to wait for each thing that the plugin owes.",
)
@json_option
def conformance(
    command: tuple[str, ...], strict: bool, only: tuple[str, ...], timeout: float, as_json: bool
) -> None:
    """Check that a plugin in any language keeps to the protocol.

    COMMAND, best given after --, starts a plugin that has the test behaviour of docs/protocol.md.
    Exits with 1 if it breaks a `must`. The check of a feature that it does not declare is skipped.
    """
    for name in only:
        if name not in CHECKS:
            raise BadInput(unknown("check", name, CHECKS))
    if not 1 <= timeout < math.inf:
        raise BadInput("--timeout must be a number of seconds, and at least 1")
    # A plugin that cannot register is told so once, not by every check.
    checks = [check for name, check in CHECKS.items() if not only or name in (*only, "register")]
    results: list[suite.Result] = []

    async def run() -> None:
        try:
            async for result in suite.run(command, checks, timeout):
                results.append(result)
                if not as_json:
                    _show(result, _word(result, strict))
        finally:
            await suite.await_other_tasks(timeout)

    treat_sigterm_as_ctrl_c()
    try:
        asyncio.run(run())
    except CannotStart as error:
        raise BadInput(error) from None
    counts = Counter(_word(result, strict) for result in results)
    if as_json:
        echo_json({"conforms": not counts["FAIL"], "checks": list(map(_to_dict, results))})
    else:
        click.echo(
            f"\nThe plugin {'does not conform' if counts['FAIL'] else 'conforms'}: "
            + ", ".join(f"{counts[word]} {word.lower()}" for word in _COLOURS if counts[word])
        )
    sys.exit(1 if counts["FAIL"] else 0)


def _word(result: suite.Result, strict: bool) -> str:
    if result.result != "fail":
        return result.result
    return "FAIL" if strict or result.check.level == "must" else "warn"


def _show(result: suite.Result, word: str) -> None:
    check = result.check
    label = click.style(word, fg=_COLOURS[word])
    click.echo(f"{label}  {check.level:6}  {check.name:{_NAME_WIDTH}}  {check.rule}")
    for line in result.problem.splitlines():
        click.secho(f"      {printable(line)}", bold=True)
    for line in result.output:
        click.secho(f"      | {printable(line[:300])}", dim=True)


def _to_dict(result: suite.Result) -> dict[str, object]:
    name, level, rule, _ = result.check
    return {
        "name": name,
        "level": level,
        "rule": rule,
        "result": result.result,
        "problem": result.problem,
        "output": result.output,
    }
