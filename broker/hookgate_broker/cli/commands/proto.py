"""hookgate proto"""

import json
from importlib.resources import files
from pathlib import Path

import click

from hookgate_broker.chain.hooks import BUILT_IN
from hookgate_broker.cli.options import BadInput


@click.command()
@click.argument("directory", metavar="DIR", type=click.Path(path_type=Path))
def proto(directory: Path) -> None:
    """Write the .proto files and the payloads' JSON Schemas under DIR/hookgate/v1."""
    sources = files("hookgate_broker").joinpath("data/proto").iterdir()
    texts = {file.name: file.read_text("utf-8") for file in sources if file.name.endswith(".proto")}
    for name, hook in BUILT_IN.items():
        texts[f"schemas/{name}.json"] = json.dumps(hook.schema, indent=2) + "\n"
    target = directory / "hookgate" / "v1"
    try:
        (target / "schemas").mkdir(parents=True, exist_ok=True)
        for name, text in texts.items():
            (target / name).write_text(text, encoding="utf-8")
    except OSError as error:
        raise BadInput(f"cannot write {error.filename}: {error.strerror}") from None
    click.echo(f"wrote {len(texts)} files under {target}")
