"""HTML pages. None loads anything from another host, and whatever a template is given stays text."""

from datetime import date
from functools import cache, partial
from typing import TYPE_CHECKING
from urllib.parse import quote

from burnish.pages import figures, marks
from burnish.pages.axes import Axis
from burnish.records.codec import as_text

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
    made.filters |= {"in_draft": marks.in_draft, "in_source": marks.in_source, "as_text": as_text, "day": _day}
    made.filters["part"] = partial(quote, safe="")
    made.globals["covering"] = Axis.covering
    return made


def _day(iso: str) -> int:
    return date.fromisoformat(iso).toordinal()
