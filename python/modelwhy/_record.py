"""Typed views of JSON objects."""

import types
from collections.abc import Callable, Sequence
from functools import cache
from typing import TYPE_CHECKING, Any, get_args, get_origin, get_type_hints

fields_of: Callable[[type], dict[str, Any]] = cache(get_type_hints)


def typed(value: Any, hint: Any) -> Any:
    if isinstance(hint, types.UnionType):
        hint = get_args(hint)[0]  # of `X | None`
    if isinstance(value, list):
        is_typed = get_origin(hint) in (list, Sequence)
        return [typed(item, get_args(hint)[0] if is_typed else Any) for item in value]
    if isinstance(value, dict):
        return hint(value) if isinstance(hint, type) and issubclass(hint, Record) else Record(value)
    return value


class Record:
    """An object of modelwhy's JSON, whose fields are attributes.

    A declared field that the object lacks is None. Other fields are attributes too, but unknown to
    a type checker; `record["name"]` serves for any field, and `record.json` is the plain object.
    """

    def __init__(self, json: dict[str, Any]) -> None:
        self.json = json

    def __getitem__(self, name: str) -> Any:
        return typed(self.json[name], fields_of(type(self)).get(name))

    def __contains__(self, name: str) -> bool:
        return name in self.json

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Record) and self.json == other.json

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self.json]

    def __repr__(self) -> str:
        plain = (item for item in self.json.items() if isinstance(item[1], str | int | float))
        return f"{type(self).__name__}({', '.join(f'{key}={value!r}' for key, value in plain)})"

    if not TYPE_CHECKING:  # so that a checker reports a misspelt field

        def __getattr__(self, name):
            if name in self.__dict__.get("json", ()):
                return self.__dict__.setdefault(name, self[name])
            if name in fields_of(type(self)):
                return None
            raise AttributeError(f"{type(self).__name__} has no field '{name}'")
