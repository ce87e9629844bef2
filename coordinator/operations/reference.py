"""The API reference as one page, drawn from the OpenAPI document. It has no script, and loads nothing."""

from typing import Any

from jinja2 import Environment, PackageLoader
from markupsafe import Markup

_BOUNDS = {"minimum": "≥", "exclusiveMinimum": ">", "maximum": "≤", "exclusiveMaximum": "<", "maxItems": "items ≤"}


def render(openapi: dict[str, Any]) -> str:
    environment = Environment(loader=PackageLoader("coordinator.operations"), autoescape=True)
    environment.filters["type"] = _type
    return environment.get_template("reference.html").render(api=openapi)


def _type(schema: dict[str, Any]) -> Markup:
    if target := schema.get("$ref"):
        return Markup('<a href="#{0}">{0}</a>').format(target.rpartition("/")[2])
    if choices := schema.get("anyOf") or schema.get("oneOf"):
        return Markup(" | ").join(map(_type, choices))
    if "enum" in schema or "const" in schema:
        return Markup(" | ").join(map(repr, schema.get("enum") or [schema["const"]]))
    if isinstance(items := schema.get("items"), dict):
        return Markup("list of {}").format(_type(items))
    if isinstance(values := schema.get("additionalProperties"), dict):
        return Markup("map to {}").format(_type(values))
    bounds = [f"{sign} {schema[name]:g}" for name, sign in _BOUNDS.items() if name in schema]
    return Markup(" ").join([schema.get("format") or schema.get("type", "any"), *bounds])
