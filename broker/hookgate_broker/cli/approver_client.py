"""The subcommands' way to the approval service."""

import asyncio
import base64
import getpass
import sys
from typing import Any

import click

from hookgate.v1.approval_pb2_grpc import ApprovalServiceStub
from hookgate_broker.cli.admin_client import NotAllowed, call_any_broker, fetch_status
from hookgate_broker.cli.options import BadInput


def has_terminal() -> bool:
    return bool(sys.stdin and sys.stdin.isatty())


class ApproverClient:
    """Calls the service with the environment's credentials, such as HOOKGATE_TOKEN.

    If those are not enough, or `name` is given, it asks a person to log in. That happens once.
    """

    def __init__(self, address: str | None, name: str | None = None) -> None:
        self._address = address
        self._name = name
        self._login: str | None = None  # The Authorization header, once a person has logged in.

    def call(self, method: str, request: object) -> Any:
        if self._login is None and self._name is None:
            try:
                return asyncio.run(self._call(method, request))
            except NotAllowed as refusal:
                if not has_terminal():
                    raise NotAllowed(
                        f"{refusal.message}. Run this in a terminal to give a passphrase, or set "
                        "HOOKGATE_TOKEN or HOOKGATE_TOKEN_FILE to an approver's token"
                    ) from None
        if self._login is None:
            self._login = self._log_in()
        return asyncio.run(self._call(method, request))

    async def _call(self, name: str, request: object) -> Any:
        return await call_any_broker(self._address, ApprovalServiceStub, name, request, self._login)

    def _log_in(self) -> str:
        if not has_terminal():
            raise BadInput("there is no terminal on which to ask for the passphrase")
        name = self._name or click.prompt("Approver", default=self._likely_name(), err=True)
        passphrase = click.prompt(f"Passphrase of {name}", hide_input=True, err=True)
        secret = f"{name}:{passphrase}".encode(errors="replace")
        return f"Basic {base64.b64encode(secret).decode()}"

    def _likely_name(self) -> str | None:
        try:
            names = list(fetch_status(self._address).approvers)
        except click.ClickException:
            return None  # Only an admin may see the names.
        if not names:
            raise BadInput("the broker has no approver: run `hookgate approver add NAME`")
        if len(names) == 1:
            return names[0]
        return login_name() if login_name() in names else None


def login_name() -> str | None:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # A container's user may have no name.
        return None
