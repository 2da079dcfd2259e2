"""The reference names all that the program accepts, and the manual's links lead somewhere."""

import re
from typing import get_args
from urllib.parse import urlsplit

import pytest
import typer

from burnish.cli import app
from burnish.config import EvalSettings, PipelineSettings, WorkspaceSettings
from burnish.files.settings import Settings
from burnish.judges.asking import ModelCheck
from burnish.judges.check import Check
from burnish.judges.kinds import KINDS
from tests.manual import PAGES, ROOT, prose


def quoted(text):
    return re.findall(r"`([^`]+)`", text)


def tables(page):
    """Each as its rows, and each row as its first cell and its whole text."""
    found = re.findall(r"(?:^\|.*\n)+", prose(page), re.MULTILINE)
    return [[(re.split(r"(?<!\\)\|", row)[1], row) for row in table.splitlines()] for table in found]


def rows(page):
    return [row for table in tables(page) for row in table]


def keys(model):
    return {field.alias or name for name, field in model.model_fields.items()}


def commands_in(group, prefix=""):
    for name, command in getattr(group, "commands", {}).items():
        yield prefix + name, command
        yield from commands_in(command, f"{prefix}{name} ")


def nested(*annotations):
    """Every kind of settings that these types lead to."""
    for annotation in annotations:
        if isinstance(annotation, type) and issubclass(annotation, Settings):
            yield annotation
            yield from nested(*(field.annotation for field in annotation.model_fields.values()))
        else:
            yield from nested(*get_args(getattr(annotation, "__value__", annotation)))


def descendants(model):
    for child in model.__subclasses__():
        yield child
        yield from descendants(child)


COMMANDS = dict(commands_in(typer.main.get_command(app)))
# A runner or a target is chosen by its `kind` in a validator, which the types do not show.
CHOSEN = [model for model in descendants(Settings) if "kind" in model.model_fields]
SETTINGS = {
    model.__name__: model
    for model in nested(
        WorkspaceSettings, EvalSettings, PipelineSettings, *(m for m in CHOSEN if not issubclass(m, Check))
    )
    if not issubclass(model, Check) and model.__module__.startswith("burnish.")
}


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_is_listed_with_each_of_its_options(name):
    own = [row for first, row in rows("docs/commands.md") if re.search(rf"`{name}[ `]", first)]
    assert own
    listed = {"--workspace", "--json", *re.findall(r"--[\w-]+", " ".join(own))}
    options = {word for parameter in COMMANDS[name].params for word in parameter.opts if word.startswith("--")}
    assert options - listed == set()


@pytest.mark.parametrize("name", SETTINGS)
def test_the_keys_of_every_block_are_listed_together(name):
    page = "docs/configuration.md"
    places = [row for _, row in rows(page)] + [" ".join(first for first, _ in table) for table in tables(page)]
    listed = [{word.rpartition(".")[2] for word in quoted(place)} for place in places]
    assert min((keys(SETTINGS[name]) - words for words in listed), key=len) == set()


@pytest.mark.parametrize("kind", KINDS)
def test_every_check_is_listed_with_its_settings(kind):
    page, check = "docs/checks.md", KINDS[kind]
    (own,) = (row for first, row in rows(page) if quoted(first) == [kind])
    shared = keys(ModelCheck if issubclass(check, ModelCheck) else Check)
    assert keys(check) - shared - set(quoted(own)) == set()
    assert {key for model in nested(check) for key in keys(model)} - set(quoted(prose(page))) == set()


def test_every_variable_is_listed():
    source = "".join(path.read_text(encoding="utf-8") for path in ROOT.glob("burnish/**/*.py"))
    assert set(re.findall(r"\bBURNISH_[A-Z_]+", source)) - set(quoted(prose("docs/configuration.md"))) == set()


def anchors(path):
    headings = re.findall(r"^#+ (.*)", prose(path), re.MULTILINE)
    return {"", *(re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings)}


@pytest.mark.parametrize("page", PAGES)
def test_every_link_leads_to_a_page_and_a_heading(page):
    def leads_somewhere(link):
        path = (ROOT / page).parent / link.path if link.path else ROOT / page
        return path.exists() and (not link.fragment or link.fragment in anchors(path))

    links = map(urlsplit, re.findall(r"\]\(([^)\s]+)\)", prose(page)))
    assert [link.geturl() for link in links if not link.scheme and not leads_somewhere(link)] == []
