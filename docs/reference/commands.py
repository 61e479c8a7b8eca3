"""The page of commands and their options."""

import inspect
import pkgutil
from importlib import import_module
from typing import Any, get_type_hints

from typer.main import get_command

from docs.reference.annotations import with_choices
from docs.reference.markdown import page, table
from stayrank import cli
from stayrank.cli.groups import GROUPS

OPENING = """
A command prints its result to standard output, and everything else to standard error.
`stayrank COMMAND --help` shows what stands here.
"""


def all_commands() -> dict[str, Any]:
    """Give each command by its name."""
    for module in pkgutil.iter_modules(cli.__path__):
        import_module(f"stayrank.cli.{module.name}")
    return get_command(cli.app).commands


def _described(parameter: Any, annotation: Any) -> list[str]:
    is_option = parameter.param_type_name == "option"
    spelling = parameter.opts[0] if is_option else parameter.name.upper()
    has_default = parameter.default not in (None, "") and parameter.default is not False
    default = f"`{parameter.default}`" if has_default else ""
    about = with_choices(parameter.help, annotation)
    return [f"`{spelling}`", "required" if parameter.required else default, about]


def _command(name: str, command: Any) -> list[str]:
    parts = [f"### {name}", command.help]
    if command.params:
        hints = get_type_hints(inspect.unwrap(command.callback))
        rows = [_described(parameter, hints[parameter.name]) for parameter in command.params]
        parts.append(table(["Takes", "Default", "Meaning"], rows))
    for inner_name, inner in getattr(command, "commands", {}).items():
        parts += _command(f"{name} {inner_name}", inner)
    return parts


def commands_page() -> str:
    commands = all_commands()
    links = (
        [heading, " · ".join(f"[{name}](#{name})" for name in group)]
        for heading, group in GROUPS.items()
    )
    parts = [OPENING, table(["Group", "Commands"], links)]
    for heading, group in GROUPS.items():
        parts.append(f"## {heading}")
        for name in group:
            parts += _command(name, commands[name])
    return page("Commands", "stayrank/cli/", parts)
