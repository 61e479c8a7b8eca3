import ast
import subprocess
import sys
import tomllib

from support import ROOT

MAY_NOT_IMPORT = {
    "schemas": ("prefect", "stayrank"),
    "library": ("prefect", "stayrank.tasks", "stayrank.flows", "stayrank.cli"),
    "tasks": ("stayrank.flows", "stayrank.cli"),
    "flows": ("stayrank.cli",),
}


def imports(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_imports_run_one_way():
    layers = {name: list((ROOT / name).glob("*.py")) for name in ("schemas", "tasks", "flows")}
    layers["library"] = [
        path
        for path in (ROOT / "stayrank").rglob("*.py")
        if path.parent.name not in ("cli", *layers) and path.name != "__main__.py"
    ]
    wrong = [
        (path.name, name)
        for layer, paths in layers.items()
        for path in paths
        for name in imports(path)
        if name.startswith(MAY_NOT_IMPORT[layer]) and not name.startswith("stayrank.schemas")
    ]
    assert wrong == []


def test_the_command_line_starts_without_heavy_libraries():
    code = (
        "import sys, contextlib, stayrank.cli\n"
        "sys.argv[1:] = ['rank', 'Nowhere', '--config', 'stayrank/config/template.toml']\n"
        "with contextlib.suppress(SystemExit): stayrank.cli.main()\n"
        "heavy = {'prefect', 'scipy', 'sklearn', 'numba', 'matplotlib', 'httpx'}\n"
        "print(heavy & set(sys.modules))"
    )
    done = subprocess.run([sys.executable, "-c", code], cwd=ROOT, capture_output=True, text=True)
    assert "Nothing is published" in done.stderr
    assert done.stdout.strip() == "set()"


def test_the_wheel_lists_every_package():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    found = {f"stayrank.{path.parent.name}" for path in ROOT.glob("stayrank/*/__init__.py")}
    assert found | {"stayrank"} == set(listed)
