import ast
import re
import sys
import tomllib
from importlib.metadata import packages_distributions

from tests.deploy.stack import ROOT

# pydantic and torch pin the first two, and a frame's library is imported only for its own frames.
UNDECLARED_MODULES = {"pydantic_core", "triton", "pandas", "polars"}
VERSION_DEPENDENT_MODULES = {"compression", "backports"}


def normalize_name(requirement):
    return re.match(r"[\w.-]+", requirement)[0].lower().replace("_", "-")


def list_imported_modules():
    for path in [*ROOT.glob("app/**/*.py"), *ROOT.glob("calibration_store/**/*.py")]:
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                yield from (alias.name.partition(".")[0] for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and not node.level:
                yield node.module.partition(".")[0]


def test_every_imported_library_is_a_declared_dependency():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    requirements = project["dependencies"] + project["optional-dependencies"]["postgres"]
    declared, distributions = set(map(normalize_name, requirements)), packages_distributions()
    modules = set(list_imported_modules()) - sys.stdlib_module_names - {"calibration_store"}
    modules -= UNDECLARED_MODULES | VERSION_DEPENDENT_MODULES
    assert "torch" in modules
    assert [m for m in modules if declared.isdisjoint(map(normalize_name, distributions[m]))] == []
