"""A digest of the code behind a result, so that an upgrade recomputes only what it affects."""

import hashlib
import re
from functools import cache
from importlib import import_module
from pathlib import Path

from stayrank.lake.fingerprints import digest_files

_IMPORT = re.compile(r"^ *from (stayrank[\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)
# These decide no result. Settings enter a fingerprint by their values.
_PLUMBING = re.compile(r"stayrank(\.(config|errors|lake|outcome|progress|tasks\.stage)\b|$)")


@cache
def _file(module: str) -> Path | None:
    """Find a module's source without importing it, which could take seconds."""
    parts = module.split(".")
    depth = 2 if parts[1] in ("flows", "schemas", "tasks") else 1  # these lie beside the package
    path = Path(import_module(".".join(parts[:depth])).__path__[0], *parts[depth:])
    return next(filter(Path.is_file, [path / "__init__.py", path.with_suffix(".py")]), None)


@cache
def _imports(module: str) -> frozenset[str]:
    file, found = _file(module), set()
    for package, names in _IMPORT.findall(file.read_text("utf-8") if file else ""):
        for name in re.findall(r"(\w+)(?: as \w+)?", names):
            is_module = name.islower() and _file(f"{package}.{name}")
            found.add(f"{package}.{name}" if is_module else package)
    return frozenset(name for name in found if not _PLUMBING.match(name))


def modules_used(*modules: str) -> set[str]:
    """List these modules and all of stayrank's that they import, at any depth."""
    found, new = set[str](), {*modules}
    while new:
        found |= new
        new = set[str]().union(*map(_imports, new)) - found
    return found


@cache
def _digest(file: Path) -> str:
    return digest_files([file])


@cache
def code_digest(*modules: str) -> str:
    """Hash the source of the `modules_used`, and the assets of their packages."""
    files = [file for module in sorted(modules_used(*modules)) if (file := _file(module))]
    folders = dict.fromkeys(file.parent for file in files)
    assets = [asset for folder in folders for asset in sorted(folder.glob("assets/*"))]
    return hashlib.sha256("".join(map(_digest, [*files, *assets])).encode()).hexdigest()
