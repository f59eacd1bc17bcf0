"""Filling in the template of a page. Every value is escaped, so a user's text stays text."""

from importlib.resources import files

from jinja2 import Environment, StrictUndefined


def render_page(package: str, **values: object) -> str:
    """The template is the package's `page.jinja`."""
    environment = Environment(
        autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    return environment.from_string(files(package).joinpath("page.jinja").read_text("utf-8")).render(**values)
