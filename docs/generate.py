"""Write the manual's reference pages from the code: `make docs`."""

from pathlib import Path

from docs.reference.api import api_page
from docs.reference.commands import commands_page
from docs.reference.limits import limits_page
from docs.reference.settings import settings_page
from docs.reference.stages import stages_page
from docs.reference.tables import tables_page

PAGES = {
    "commands.md": commands_page,
    "settings.md": settings_page,
    "tables.md": tables_page,
    "api.md": api_page,
    "limits.md": limits_page,
    "stages.md": stages_page,
}

if __name__ == "__main__":
    for name, page in PAGES.items():
        Path(__file__).with_name(name).write_text(page(), "utf-8")
