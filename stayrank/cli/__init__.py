"""The command line. Each module here adds its commands to `common.app`.

Commands import what they need when they run, so that a query never pays for Prefect or a solver.
"""

import importlib
import logging
import pkgutil
import sys

from stayrank.cli.common import TerminalFormatter, app, say
from stayrank.errors import StayrankError
from stayrank.privacy import silence_telemetry


def main() -> None:
    silence_telemetry()
    for module in pkgutil.iter_modules(__path__):
        importlib.import_module(f"{__name__}.{module.name}")
    handler, log = logging.StreamHandler(), logging.getLogger("stayrank")
    handler.setFormatter(TerminalFormatter())
    log.handlers, log.propagate = [handler], False
    log.setLevel(logging.INFO)
    try:
        app(prog_name="stayrank")
    except StayrankError as error:
        say(f"Error: {error}")
        sys.exit(1)
