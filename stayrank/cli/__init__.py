"""The command line. Each module here adds its commands to `common.app`.

Commands import what they need when they run, so that a query never pays for Prefect or a solver.
"""

import importlib
import logging
import pkgutil
import sys

from stayrank.cli.common import app, say
from stayrank.cli.terminal import handler
from stayrank.errors import StayrankError
from stayrank.garbage import collect_seldom
from stayrank.privacy import silence_telemetry
from stayrank.progress import PROGRESS


def add_commands() -> None:
    """Put every module's commands into `app`."""
    for module in pkgutil.iter_modules(__path__):
        importlib.import_module(f"{__name__}.{module.name}")


def main() -> None:
    silence_telemetry()
    collect_seldom()
    add_commands()
    log = logging.getLogger("stayrank")
    log.handlers, log.propagate = [handler], False
    log.setLevel(PROGRESS)
    try:
        app(prog_name="stayrank")
    except StayrankError as error:
        say(f"Error: {error}")
        sys.exit(1)
