"""The list of commands in `stayrank --help`, grouped by what a reader came to do."""

from typing import Any

from typer.core import TyperGroup

GROUPS = {
    "Start here": ["demo", "init", "run", "rank", "serve"],
    "Read a ranking": ["explain", "whatif", "report", "export", "score"],
    "Check data and results": ["check", "evaluate", "study"],
    "Run nights": ["up", "status", "history", "accept", "rollback", "withdraw", "backfill"],
    "Describe hotels": ["location", "label-batch", "characteristics", "codebook"],
    "Understand tourists": ["survey", "motive", "patterns"],
}


class GroupedCommands(TyperGroup):
    """Lists each command under its heading, with the whole first line of its help."""

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        grouped = {name for names in GROUPS.values() for name in names}
        others = [name for name in self.commands if name not in grouped]
        width = max(map(len, self.commands))
        for heading, names in (GROUPS | {"Other": others}).items():
            rows = [
                (name.ljust(width), (self.commands[name].help or "").partition("\n")[0])
                for name in names
                if name in self.commands
            ]
            if rows:
                with formatter.section(heading):
                    formatter.write_dl(rows)
