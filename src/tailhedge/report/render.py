"""Filling the HTML templates. Everything is escaped unless a template says otherwise."""

import functools
import re
from pathlib import Path
from typing import Any

import jinja2

_OPERATOR = re.compile(" ([±\N{MULTIPLICATION SIGN}]) ")


def render(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(**values)


@functools.cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["unbroken"] = lambda text: _OPERATOR.sub("\xa0\\1\xa0", str(text))
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    return environment
