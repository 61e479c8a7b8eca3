import subprocess
import sys
import tomllib

from support import ROOT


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
    folders = [ROOT / "stayrank", *(ROOT / name for name in ("flows", "schemas", "tasks"))]
    inner = [path.parent.relative_to(ROOT) for f in folders for path in f.rglob("__init__.py")]
    found = {".".join(["stayrank", *(p for p in path.parts if p != "stayrank")]) for path in inner}
    assert found == set(listed)
