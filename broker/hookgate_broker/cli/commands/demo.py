"""hookgate demo"""

import signal
import sys

import click

from hookgate._protocol import environment
from hookgate_broker.cli.demo import console_demo, tour


@click.command()
@click.option("--console", is_flag=True, help="Open the console, with requests to answer.")
def demo(console: bool) -> None:
    """Run the broker and the example plugins, and show what they do to some events."""
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: sys.exit(1))
    environment.forget()
    if console:
        console_demo.run()
    else:
        tour.run()
    click.echo("\nEverything has stopped. To start on your own: hookgate init")
