import subprocess
import sys

WATCH = """
import gc
from importlib.machinery import ExtensionFileLoader

load, collecting = ExtensionFileLoader.create_module, {}
def watched(loader, spec):
    collecting[spec.name] = gc.isenabled()
    return load(loader, spec)
ExtensionFileLoader.create_module = watched

import stayrank.patterns.charts
print(collecting["matplotlib.ft2font"], gc.isenabled())
"""


def test_no_garbage_is_collected_while_the_font_library_loads():
    """A collection there can hang a run whose other thread is importing too."""
    assert subprocess.check_output([sys.executable, "-c", WATCH], text=True) == "False True\n"
