"""The code that a module can run, found by following its imports."""

import ast
from collections.abc import Iterator
from functools import cache
from importlib.metadata import version
from importlib.util import find_spec, resolve_name
from pathlib import Path

OUR_PACKAGES = ("gym_walls", "gym_walls_baselines")
LIBRARIES = ("numpy", "scipy", "shapely", "numba", "torch")


@cache
def code_behind(module: str) -> dict[str, str]:
    """The libraries' versions, and the syntax of ``module`` and all our code that it imports.

    Imports inside functions and in a package's lazy stub count. Docstrings, comments and layout
    do not.
    """
    packages = {*OUR_PACKAGES, module.partition(".")[0]}
    code = {library: version(library) for library in LIBRARIES}
    waiting, seen = [module], set()
    while waiting:
        name = waiting.pop()
        if name in seen or name.partition(".")[0] not in packages:
            continue
        seen.add(name)
        for path in _files(name):
            tree = ast.parse(path.read_bytes())
            code[name + path.suffix] = ast.dump(_WithoutDocstrings().visit(tree))
            waiting += _imports(tree, name if path.stem == "__init__" else name.rpartition(".")[0])
    return dict(sorted(code.items()))


class _WithoutDocstrings(ast.NodeTransformer):
    def visit_Expr(self, node: ast.Expr) -> ast.Expr | None:
        return None if isinstance(node.value, ast.Constant) else node


def _files(module: str) -> list[Path]:
    """A module's source and stub; none if the name is not a module's."""
    package, *parts = module.split(".")
    spec = find_spec(package)
    assert spec and spec.origin
    place = Path(spec.origin).parent.joinpath(*parts)
    paths = [place.with_suffix(".py"), place / "__init__.py", place / "__init__.pyi"]
    return [path for path in paths if path.is_file()]


def _imports(tree: ast.AST, package: str) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            origin = resolve_name("." * node.level + (node.module or ""), package)
            yield from (origin, *(f"{origin}.{alias.name}" for alias in node.names))
