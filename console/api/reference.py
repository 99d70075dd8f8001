"""The OpenAPI description as a page. It needs no script, so the console's own CSP holds."""

import re
from dataclasses import dataclass
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from ninja import NinjaAPI
from ninja.openapi.docs import DocsBase

Json = dict[str, Any]

_BOUNDS = {
    "minimum": "at least {}",
    "maximum": "at most {}",
    "maxLength": "up to {} characters",
    "maxItems": "up to {} items",
    "pattern": "matches `{}`",
}


@dataclass(frozen=True)
class Row:
    """A parameter, a field, a body or an answer."""

    name: str
    kind: str
    # The schema that `kind` names, if it names one.
    link: str
    notes: list[str]


@dataclass(frozen=True)
class Section:
    id: str
    title: str
    call: str
    notes: list[str]
    tables: dict[str, list[Row]]


class Reference(DocsBase):
    def render_page(self, request: HttpRequest, api: NinjaAPI, **kwargs: Any) -> HttpResponse:
        spec = api.get_openapi_schema()
        groups: dict[str, list[Section]] = {}
        for path, methods in spec["paths"].items():
            for method, operation in methods.items():
                section = _operation(f"{method.upper()} {path}", operation)
                groups.setdefault(f"For {operation['tags'][0]}", []).append(section)
        named = spec["components"]["schemas"]
        # The description also has one for each route's query, which is shown with its route.
        schemas = [(name, named[name]) for name in sorted(_reached(spec["paths"], named))]
        context = {
            "version": spec["info"]["version"],
            "introduction": _paragraphs(spec["info"]),
            "routes": groups,
            "groups": groups | {"Schemas": [_schema(*each) for each in schemas]},
        }
        return render(request, "api_reference.html", context)


def _reached(part: Json, named: Json) -> set[str]:
    names = set(re.findall(r"#/components/schemas/(\w+)", str(part)))
    return names.union(*(_reached(named[name], named) for name in names))


def _operation(call: str, operation: Json) -> Section:
    takes = [_field(p["name"], p["schema"], p["required"]) for p in operation["parameters"]]
    if body := operation.get("requestBody"):
        takes.append(_payload("body", body))
    gives = [
        _payload(str(status), answer) for status, answer in sorted(operation["responses"].items())
    ]
    tables = {"Takes": takes, "Gives": gives}
    return Section(
        operation["operationId"], operation["summary"], call, _paragraphs(operation), tables
    )


def _schema(name: str, schema: Json) -> Section:
    required, notes = schema.get("required", ()), _paragraphs(schema)
    fields = [_field(n, each, n in required) for n, each in schema.get("properties", {}).items()]
    if "enum" in schema:
        notes.append("One of " + ", ".join(f"`{value}`" for value in schema["enum"]) + ".")
    return Section(name, name, "", notes, {"Field": fields})


def _field(name: str, schema: Json, is_required: bool) -> Row:
    # An enum among a query's parameters comes wrapped.
    schema = schema.get("allOf", [{}])[0] | schema
    facts = [] if is_required else ["optional"]
    if "enum" in schema:
        facts.append(" or ".join(f"`{value}`" for value in schema["enum"]))
    if default := schema.get("default"):
        facts.append(f"`{default}` by default")
    for choice in schema.get("anyOf", [schema]):
        facts += [
            words.format(choice[bound]) for bound, words in _BOUNDS.items() if bound in choice
        ]
    said = "; ".join(facts)
    notes = [*_paragraphs(schema), *([f"{said[0].upper()}{said[1:]}."] if said else [])]
    return Row(name, _kind(schema), _link(schema.get("items", schema)), [" ".join(notes)])


def _payload(name: str, payload: Json) -> Row:
    content = payload.get("content", {})
    link = "".join(_link(each["schema"]) for each in content.values())
    return Row(name, link or ", ".join(content), link, _paragraphs(payload))


def _kind(schema: Json) -> str:
    if "anyOf" in schema:
        return " or ".join(map(_kind, schema["anyOf"]))
    if "items" in schema:
        return f"list of {_kind(schema['items'])}"
    return _link(schema) or str(schema.get("format") or schema["type"])


def _link(schema: Json) -> str:
    return str(schema.get("$ref", "")).rpartition("/")[2]


def _paragraphs(part: Json) -> list[str]:
    return [text for text in part.get("description", "").split("\n\n") if text]
