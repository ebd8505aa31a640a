"""There is no import cycle. The order of the layers is held by .importlinter."""

import ast
import graphlib

from rig import ROOT

PACKAGES = [
    "sdk/python/hookgate",
    "hosts/hookgate_hosts",
    "broker/hookgate_broker",
    "guards/hookgate_guards",
]


def imports(path):
    """Each name that a file imports, even inside a function: `from a import b` gives "a.b"."""
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{path} has a relative import"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def modules():
    """Maps each of our modules to its file."""
    found = {}
    for package in map(ROOT.joinpath, PACKAGES):
        for path in package.rglob("*.py"):
            parts = path.relative_to(package.parent).with_suffix("").parts
            found[".".join(parts).removesuffix(".__init__")] = path
        assert package.name in found
    return found


def test_the_modules_form_no_cycle():
    ours = modules()

    def module_of(name):
        while "." in name and name not in ours:
            name = name.rpartition(".")[0]
        return name

    graph = {module: set(map(module_of, imports(path))) for module, path in ours.items()}
    graphlib.TopologicalSorter(graph).prepare()  # Raises CycleError, which names the modules.
