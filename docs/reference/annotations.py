"""What a type annotation says of the values that it allows."""

from collections.abc import Iterator
from enum import EnumType
from typing import Any, Literal, get_args, get_origin

from docs.reference.markdown import names


def types_within(annotation: Any) -> Iterator[Any]:
    yield annotation
    if get_origin(annotation) is not Literal:
        for part in get_args(annotation):
            yield from types_within(part)


def with_choices(about: str | None, annotation: Any) -> str:
    """Add the values of any `Literal` or enumeration to a description."""
    choices = []
    for kind in types_within(annotation):
        if get_origin(kind) is Literal:
            choices += get_args(kind)
        elif isinstance(kind, EnumType):
            choices += [member.value for member in kind]
    return (about or "") + (f" Choices: {names(choices)}." if choices else "")
