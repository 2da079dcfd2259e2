"""HTML pages. Each is one file that loads nothing, and whatever a template is given stays text."""

from functools import cache
from typing import TYPE_CHECKING

from burnish.pages import figures

if TYPE_CHECKING:
    from jinja2 import Environment


def render(template: str, **values: object) -> str:
    return environment().get_template(template).render(values)


@cache
def environment() -> Environment:
    from jinja2 import Environment, PackageLoader, StrictUndefined

    made = Environment(
        loader=PackageLoader(__name__), autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    made.filters |= {name: getattr(figures, name) for name in figures.__all__}
    return made
