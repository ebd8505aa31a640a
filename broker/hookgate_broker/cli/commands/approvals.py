"""hookgate approvals, approve, deny and grants"""

import sys
from typing import Any

import click

from hookgate._protocol import wire
from hookgate.v1 import approval_pb2
from hookgate_broker.cli.approver_client import ApproverClient, has_terminal
from hookgate_broker.cli.options import BadInput, address_option, echo_json, json_option
from hookgate_broker.cli.render import approval as render
from hookgate_broker.cli.render.approval import STATES, time_left, visible
from hookgate_broker.message_json import to_json

_PAGE = 1000

_id_argument = click.argument("approval_id", metavar="ID")
_as_option = click.option(
    "--as", "name", metavar="NAME", help="Log in as this approver, with a passphrase."
)
_yes_option = click.option("-y", "--yes", is_flag=True, help="Do not ask for confirmation.")


@click.command()
@json_option
@_as_option
@address_option
def approvals(as_json: bool, name: str | None, address: str | None) -> None:
    """List the calls that wait for an approver."""
    client = ApproverClient(address, name)
    found: dict[str, approval_pb2.Approval] = {}  # By id, since pages may overlap.
    for offset in range(0, sys.maxsize, _PAGE):
        request = approval_pb2.ListApprovalsRequest(limit=_PAGE, offset=offset)
        page = client.call("ListApprovals", request)
        found |= {approval.id: approval for approval in page.approvals}
        if offset + _PAGE >= page.total:
            break
    if as_json:
        echo_json([to_json(approval) for approval in found.values()])
        return
    for approval in found.values():
        click.echo("\n".join(render.brief(approval)) + "\n")
    if found:
        click.echo(
            "To see a whole call and answer, run `hookgate approve ID` or `hookgate deny ID`."
        )
    else:
        click.echo("No call is waiting for an approver.")


@click.command()
@_id_argument
@click.option(
    "--conversation",
    is_flag=True,
    help="Also let these rules pass for the rest of the conversation.",
)
@_yes_option
@_as_option
@address_option
def approve(
    approval_id: str, conversation: bool, yes: bool, name: str | None, address: str | None
) -> None:
    """Show a waiting call, and let it run once.

    It asks for an approver's passphrase, unless HOOKGATE_TOKEN is an approver's token.
    """
    client = ApproverClient(address, name)
    approval = _show(client, approval_id)
    choice = approval_pb2.CHOICE_APPROVE
    question = "Approve this call?"
    if conversation:
        if not approval.grantable:
            raise BadInput(
                "this call can only be approved once: it has no conversation, or no named rule"
            )
        choice = approval_pb2.CHOICE_GRANT
        question = "Approve this call, and whatever these rules ask about in its conversation?"
    _confirm(question, yes)
    if STATES[_answer(client, approval, choice).state] == "open":
        click.echo("Your answer is recorded. The call still needs another approver.")
    else:
        click.echo("Approved. If the agent has stopped waiting, tell it to repeat the call.")


@click.command()
@_id_argument
@click.option("--comment", default="", metavar="TEXT", help="Advice that the model will read.")
@_yes_option
@_as_option
@address_option
def deny(approval_id: str, comment: str, yes: bool, name: str | None, address: str | None) -> None:
    """Show a waiting call, and refuse it.

    It asks for an approver's passphrase, unless HOOKGATE_TOKEN is an approver's token.
    """
    client = ApproverClient(address, name)
    approval = _show(client, approval_id)
    _confirm("Deny this call?", yes)
    _answer(client, approval, approval_pb2.CHOICE_DENY, comment)
    click.echo("Denied.")


@click.group(invoke_without_command=True)
@json_option
@_as_option
@address_option
@click.pass_context
def grants(context: click.Context, as_json: bool, name: str | None, address: str | None) -> None:
    """List the rules that are approved for a whole conversation."""
    context.obj = {"name": name, "address": address}
    if context.invoked_subcommand:
        return
    client = ApproverClient(address, name)
    in_force = client.call("ListGrants", approval_pb2.ListGrantsRequest()).grants
    if as_json:
        echo_json([to_json(grant) for grant in in_force])
        return
    for grant in in_force:
        given = f"by {grant.approver}, {time_left(grant.expires_at)} left"
        click.echo(visible(f"{grant.id}  {grant.plugin} ({grant.rule})  {given}"))
        click.echo(visible(f"  for {grant.caller}, in the conversation {grant.conversation}"))
    click.echo(
        "To end one, run `hookgate grants revoke ID`." if in_force else "There are no grants."
    )


@grants.command()
@click.argument("grant_id", metavar="ID")
@_as_option
@address_option
@click.pass_obj
def revoke(before: dict[str, Any], grant_id: str, name: str | None, address: str | None) -> None:
    """End a grant, so that its rule asks again."""
    client = ApproverClient(address or before["address"], name or before["name"])
    client.call("RevokeGrant", approval_pb2.RevokeGrantRequest(id=wire.text(grant_id)))
    click.echo("Revoked.")


def _show(client: ApproverClient, approval_id: str) -> approval_pb2.Approval:
    request = approval_pb2.GetApprovalRequest(id=wire.text(approval_id))
    shown: approval_pb2.GetApprovalResponse = client.call("GetApproval", request)
    state = STATES[shown.approval.state]
    if state != "open":
        raise BadInput(f"this approval is no longer open: it is {state}")
    click.echo("\n".join(render.whole(shown)))
    return shown.approval


def _confirm(question: str, yes: bool) -> None:
    """Without a terminal, only a program with an approver's token gets this far."""
    if has_terminal() and not yes and not click.confirm(question, err=True):
        click.echo("No answer was given.")
        sys.exit(1)


def _answer(
    client: ApproverClient,
    shown: approval_pb2.Approval,
    choice: approval_pb2.Choice,
    comment: str = "",
) -> approval_pb2.Approval:
    request = approval_pb2.AnswerApprovalRequest(
        id=shown.id, digest=shown.digest, choice=choice, comment=wire.text(comment)
    )
    answered: approval_pb2.Approval = client.call("AnswerApproval", request).approval
    return answered
