"""Imports run one way, those inside functions included."""

import ast
from pathlib import Path

ROOT = Path(__file__).parents[1]

# The parts of `tagstream_services` that stand above the steps, lowest first. A part that is not named is a step's.
LAYERS = (
    {"runtime", "embedded", "kafka", "deployment"},
    {"api", "control", "gateway", "dashboard"},
    {"cli"},
)
BROKERS = {"kafka", "aiokafka", "faust"}
STORES_AND_CLOCKS = {"redis", "sqlite3", "time", "datetime"}


def imports_of(path):
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{path} has a relative import"
            yield node.module
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


IMPORTS = {
    ".".join(path.relative_to(ROOT / folder).with_suffix("").parts).removesuffix(".__init__"): set(imports_of(path))
    for folder in ("shared", "services")
    for path in (ROOT / folder).rglob("*.py")
}


def layer(module):
    """The library is 0, and the steps are 1."""
    package, part, *_ = [*module.split("."), ""]
    if package != "tagstream_services":
        return 0
    return next((height for height, parts in enumerate(LAYERS, 2) if part in parts), 1)


def reached_from(modules):
    """These modules and all that they import, directly or through others of ours."""
    reached = set(modules)
    assert reached
    while more := {name for module in reached for name in IMPORTS.get(module, ())} - reached:
        reached |= more
    return reached


def test_no_module_imports_from_a_higher_layer():
    assert set(map(layer, IMPORTS)) == set(range(len(LAYERS) + 2))
    assert not [(module, name) for module, names in IMPORTS.items() for name in names if layer(name) > layer(module)]


def test_the_steps_and_the_library_know_no_broker_server_or_command_line():
    reached = reached_from(module for module in IMPORTS if layer(module) <= 1)
    assert not {name.split(".")[0] for name in reached} & (BROKERS | {"fastapi", "starlette", "uvicorn", "click"})


def test_the_model_imports_no_store_broker_or_clock():
    reached = reached_from(module for module in IMPORTS if module.startswith("tagstream.model"))
    assert not {name.split(".")[0] for name in reached} & (BROKERS | STORES_AND_CLOCKS)
    assert not [name for name in reached if name.startswith("tagstream.stores")]
