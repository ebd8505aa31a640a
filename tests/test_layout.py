"""Imports run one way. They are read from the source, so those inside functions count too."""

import ast
import graphlib

import hookgate
from rig import ROOT


def imports(path):
    """Each name that a file imports, in full: `from a import b` gives "a.b"."""
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{path} has a relative import"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def package(folder, name):
    """Maps each module of a package to the names that it imports."""
    modules = {}
    for path in (ROOT / folder / name).rglob("*.py"):
        parts = path.relative_to(ROOT / folder).with_suffix("").parts
        modules[".".join(parts).removesuffix(".__init__")] = set(imports(path))
    assert name in modules
    return modules


SDK = package("sdk/python", "hookgate")
BROKER = package("broker", "hookgate_broker")
GUARDS = package("guards", "hookgate_guards")


def taken(modules, *packages):
    return {name for names in modules.values() for name in names if name.split(".")[0] in packages}


def module_of(name):
    """One of our own modules, or else the library."""
    while "." in name and name not in SDK and name not in BROKER:
        name = name.rpartition(".")[0]
    return name


def test_the_sdk_imports_neither_the_broker_nor_the_guards():
    assert not taken(SDK, "hookgate_broker", "hookgate_guards")


def test_the_guards_import_only_public_names_of_the_sdk():
    public = {"hookgate", "hookgate.events", *(f"hookgate.{name}" for name in hookgate.__all__)}
    others = taken(GUARDS, "hookgate", "hookgate_broker") - public
    assert not {name for name in others if module_of(name) != "hookgate.events" or "._" in name}


def test_the_chain_imports_nothing_that_does_io():
    pure = {
        *("array", "collections", "dataclasses", "itertools", "json", "math", "typing"),
        *("fastjsonschema", "msgspec"),
        *(
            "hookgate._protocol.decision",
            "hookgate._protocol.errors",
            "hookgate._protocol.fast_json",
            "hookgate.events",
        ),
        "hookgate._protocol.strict_json",
    }

    def foreign(module):
        used = set(map(module_of, BROKER[module]))
        return (used - BROKER.keys()).union(*map(foreign, used & BROKER.keys()))

    assert not foreign("hookgate_broker.chain.run") - pure


def test_the_modules_form_no_cycle():
    graph = {module: set(map(module_of, names)) for module, names in (SDK | BROKER).items()}
    graphlib.TopologicalSorter(graph).prepare()  # Raises CycleError, which names the modules.
