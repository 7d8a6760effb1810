"""Imports run one way, those inside functions included."""

import ast
import re
from collections import defaultdict
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
STEPS = {"tokenizer", "scorer", "decider", "learner", "publisher", "answerer"}
# The parts of `tagstream_services`, lowest first. The library is below them all, and `kafka` is a released import path.
LAYERS = (
    {"sites", "monitoring"},
    {"runtime", *STEPS},
    {"pipeline"},
    {"connectors"},
    {"gateway", "operations"},
    {"cli", "api", "kafka"},
)
BROKERS = {"kafka", "aiokafka", "faust"}
STORES_AND_CLOCKS = {"redis", "sqlite3", "time", "datetime"}

FILES = {
    ".".join(path.relative_to(ROOT / folder).with_suffix("").parts).removesuffix(".__init__"): path
    for folder in ("shared", "services")
    for path in (ROOT / folder).rglob("*.py")
}


def imports_of(path):
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{path} has a relative import"
            names = [f"{node.module}.{alias.name}" for alias in node.names]
            yield from (name if name in FILES else node.module for name in names)


IMPORTS = {module: set(imports_of(path)) for module, path in FILES.items()}


def part(module):
    """The folder or file of `tagstream_services` that a module is in, if any."""
    package, name, *_ = [*module.split("."), None]
    return name if package == "tagstream_services" else None


def layer(module):
    return next(height for height, parts in enumerate([{None}, *LAYERS]) if part(module) in parts)


def reached_from(modules):
    """These modules and all that they import, directly or through others of ours."""
    reached = set(modules)
    assert reached
    while more := {name for module in reached for name in IMPORTS.get(module, ())} - reached:
        reached |= more
    return reached


def find_cycle(imports):
    """Among the modules and packages of any one folder. A package imports whatever one of its modules imports."""
    graph = defaultdict(set)
    for module, names in imports.items():
        for name in names & imports.keys():
            source, target = [*module.split("."), "__init__"], [*name.split("."), "__init__"]
            if source != target:
                depth = 1 + next(
                    n for n, (ours, theirs) in enumerate(zip(source, target, strict=False)) if ours != theirs
                )
                graph[".".join(source[:depth])].add(".".join(target[:depth]))
    try:
        TopologicalSorter(graph).prepare()
    except CycleError as error:
        return error.args[1]
    return None


def test_no_packages_or_modules_import_each_other():
    assert find_cycle(IMPORTS) is None


@pytest.mark.parametrize(
    "imports",
    [
        {"p.a.one": {"p.b.one"}, "p.b.one": set(), "p.b.two": {"p.a.two"}, "p.a.two": set()},
        {"p.a.x.one": {"p.a.two"}, "p.a.two": {"p.a.three"}, "p.a.three": {"p.a.x.four"}, "p.a.x.four": set()},
        {"p": {"p.one"}, "p.one": {"p"}},
    ],
)
def test_a_cycle_is_found_at_any_depth(imports):
    assert find_cycle(imports)


def test_no_module_imports_from_a_higher_layer():
    assert set(map(part, IMPORTS)) == {None}.union(*LAYERS)
    assert not [(module, name) for module, names in IMPORTS.items() for name in names if layer(name) > layer(module)]


def test_the_runtimes_know_no_step():
    assert not set(map(part, reached_from(module for module in IMPORTS if part(module) == "runtime"))) & STEPS


def test_the_pipeline_and_the_library_know_no_runtime_broker_server_or_command_line():
    reached = reached_from(module for module in IMPORTS if part(module) in {None, "pipeline", "sites", "monitoring"})
    assert not {name.split(".")[0] for name in reached} & (BROKERS | {"fastapi", "starlette", "uvicorn", "click"})
    contract = {f"tagstream_services.runtime.{name}" for name in ("steps", "batches", "loaded_sites", "loader")}
    assert {name for name in reached if part(name) == "runtime"} == contract


def test_nothing_outside_the_runtimes_asks_which_one_it_has():
    asking = re.compile(
        r"deployment\.(kafka|redis|state)\b|isinstance\(.*(Runtime|Store)\b|runtime\.name\s*(==|!=|in )"
    )
    assert not [
        module for module, path in FILES.items() if part(module) != "runtime" and asking.search(path.read_text())
    ]


def test_the_model_imports_no_store_broker_or_clock():
    reached = reached_from(module for module in IMPORTS if module.startswith("tagstream.model"))
    assert not {name.split(".")[0] for name in reached} & (BROKERS | STORES_AND_CLOCKS)
    assert not [name for name in reached if name.startswith("tagstream.stores")]
