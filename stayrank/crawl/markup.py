"""A page's schema.org objects, from JSON-LD and microdata alike."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from bs4 import Tag

from stayrank.text.markup import strip_markup

Node = dict[str, Any]


def _json_ld(tree: Tag) -> Iterator[Any]:
    for script in (s.string or "" for s in tree("script", type=re.compile(r"ld\+json"))):
        # Pages wrap it in CDATA or comments, and leave raw line breaks in its strings.
        if start := re.search(r"\{|(?<!CDATA)\[\s*\{", script):
            with suppress(ValueError, RecursionError):
                yield json.JSONDecoder(strict=False).raw_decode(script, start.start())[0]


def _microdata(tree: Tag, html: str) -> list[Node]:
    if not tree.find(itemscope=True):
        return []
    from extruct.w3cmicrodata import MicrodataExtractor  # slow to import

    with suppress(ValueError, RecursionError):  # a broken link, or items that refer to each other
        return MicrodataExtractor().extract(html.encode(errors="replace"))
    return []


def _many(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def is_a(node: Node, types: re.Pattern[str]) -> bool:
    """Whether one of a node's types, without its vocabulary's address, matches."""
    return any(types.fullmatch(re.split("[/:]", str(t))[-1]) for t in _many(node.get("@type")))


class Markup:
    """The objects, with microdata reshaped to be like JSON-LD.

    Attributes:
        nodes: Each thing once, in document order. Objects that share an `@id` are one thing.
    """

    def __init__(self, tree: Tag, html: str) -> None:
        self.nodes: list[Node] = []
        self._by_id: dict[str, Node] = {}
        self._holders: dict[int, list[tuple[Node, str]]] = {}
        waiting: list[tuple[Any, Node, str]] = [
            ([*_json_ld(tree), *_microdata(tree, html)], {}, "")
        ]
        while waiting:
            item, holder, name = waiting.pop()
            if isinstance(item, list):
                waiting += [(one, holder, name) for one in reversed(item)]
            elif isinstance(item, dict):
                if isinstance(item.get("properties"), dict):
                    item.update(item.pop("properties"), **{"@type": item.get("type")})
                    item.update({"@id": item["id"]} if "id" in item else {})
                node = self._merged(item)
                self._holders.setdefault(id(node), []).append((holder, name))
                waiting += [(value, node, key) for key, value in reversed(item.items())]

    def _merged(self, item: Node) -> Node:
        node = self._by_id.setdefault(str(item["@id"]), item) if item.get("@id") else item
        if node is item:
            self.nodes.append(node)
        else:
            for key in item.keys() - {"@id"}:
                node[key] = _many(node.get(key))
                node[key] += _many(item[key])
        return node

    def holders(self, node: Node) -> list[tuple[Node, str]]:
        """Give each node that has this one as a value, and the property. The page is `{}`."""
        return self._holders.get(id(node), [])

    def values(self, node: Any, path: str) -> list[Any]:
        """Give the values at a dotted path of properties, following references."""
        values = [node]
        for name in path.split("."):
            values = [v for one in values if isinstance(one, dict) for v in _many(one.get(name))]
            values = [
                self._by_id.get(str(v.get("@id")), v) if isinstance(v, dict) else v for v in values
            ]
        return values

    def text(self, node: Any, *paths: str) -> str:
        """Give the first plain value at any of these paths."""
        for path in paths:
            for value in self.values(node, path):
                value = value.get("@value") if isinstance(value, dict) else value
                if isinstance(value, str | int | float) and str(value).strip():
                    return strip_markup(str(value).encode(errors="replace").decode()).strip()
        return ""
