import ast
import re
import tomllib
from pkgutil import resolve_name

import pytest
from pydantic import ValidationError
from support import ROOT

from docs.generate import PAGES
from docs.reference.commands import all_commands
from stayrank.config import Settings

TEXTS = {page: page.read_text("utf-8") for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]}


def blocks(language):
    for page, text in TEXTS.items():
        if page.name not in PAGES:
            for block in re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL):
                yield page.name, block


def anchors(page):
    headings = re.findall(r"^#+ (.*)", TEXTS[page], re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("name", PAGES)
def test_generated_pages_are_current(name):
    assert TEXTS[ROOT / "docs" / name] == PAGES[name](), "run `make docs`"


def test_links_lead_to_a_file_and_to_a_heading_in_it():
    broken = []
    for page, text in TEXTS.items():
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
            target = (page.parent / path).resolve() if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert broken == []


def test_the_readme_lists_every_page():
    readme = TEXTS[ROOT / "README.md"]
    assert [page.name for page in ROOT.glob("docs/*.md") if f"docs/{page.name}" not in readme] == []


def options_of(command):
    own = {spelling for parameter in command.params for spelling in parameter.opts}
    return own.union(["--help"], *map(options_of, getattr(command, "commands", {}).values()))


def test_commands_and_their_options_exist():
    options = {name: options_of(command) for name, command in all_commands().items()}
    lines = [line for _, block in blocks("sh") for line in block.splitlines()]
    for text in TEXTS.values():
        lines += re.findall(r"`([^`]+)`", re.sub(r"(?s)```.*?```", "", text))
    unknown = []
    for line in lines:
        is_named, command = re.match(r"(stayrank )?([a-z-]*)", line).groups()
        used = {"--help", *re.findall(r"(?<!\S)--[\w-]+", line)}
        is_command = command in options or (is_named and command[:1].isalpha())
        if is_command and not used <= options.get(command, set()):
            unknown.append(line)
    assert unknown == []


def test_settings_in_examples_exist():
    unknown = []
    for page, block in blocks("toml"):
        given = tomllib.loads(block)
        if "match" in given:  # a profile of a review site
            continue
        try:
            Settings.model_validate(given)
        except ValidationError as error:  # an example may leave out required keys
            unknown += [(page, e["loc"]) for e in error.errors() if "unknown key" in e["msg"]]
    assert unknown == []


def test_python_examples_name_what_exists():
    names = set()
    for _, block in blocks("python"):
        for node in ast.walk(ast.parse(block)):
            if isinstance(node, ast.ImportFrom):
                names |= {f"{node.module}:{alias.name}" for alias in node.names}
    for page, text in TEXTS.items():
        if page.name != "CHANGELOG.md":
            names |= {*re.findall(r"(?<![\w/.-])stayrank(?:\.(?!toml)\w+)+", text)}
    assert len(names) > 10
    for name in names:
        resolve_name(name)
