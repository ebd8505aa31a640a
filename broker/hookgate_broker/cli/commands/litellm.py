"""hookgate litellm"""

import click

from hookgate._protocol.address import Address
from hookgate_broker.cli.options import BadInput, config_option
from hookgate_broker.config.load import find, load
from hookgate_hosts.litellm import config as litellm_config

_SPARE_SECONDS = 60  # One post may take several decisions.


@click.command()
@config_option
@click.option("--url", help="Where LiteLLM reaches the endpoint, if not at litellm.listen.")
@click.option("--screen", is_flag=True, help="Print hookgate_screen.py, which that config names.")
def litellm(config_path: str | None, url: str | None, screen: bool) -> None:
    """Print the part of LiteLLM's config that sends its traffic to this broker."""
    if screen:
        click.echo(litellm_config.screen(), nl=False)
        return
    config = load(find(config_path))
    if config.litellm is None:
        raise BadInput(f"add a [litellm] table to {config.path}, and restart the broker")
    address = Address(config.litellm.listen)
    if url is None and address.host in ("0.0.0.0", "::"):
        raise BadInput(f"litellm.listen is {address}, which names no host: give --url")
    url = url or f"{'https' if config.tls else 'http'}://{config.litellm.listen}"
    timeout = config.litellm.wait + config.broker.event_timeout + _SPARE_SECONDS
    click.echo(litellm_config.text(url, timeout), nl=False)
