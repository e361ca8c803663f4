"""Turns Python's arguments into the program's."""

from __future__ import annotations

import json
import os
from typing import Any, Mapping, Sequence, Union

Location = Union[str, "os.PathLike[str]"]

# The leading parameters of img2dataset's function, which recipes pass by place.
_POSITIONAL = ("url_list", "image_size", "output_folder", "processes_count", "resize_mode")


def list_options(function: str, args: Sequence[Any], options: Mapping[str, Any]) -> dict[str, Any]:
    """Names the arguments of a function that starts from a list."""
    if len(args) > len(_POSITIONAL):
        raise TypeError(f"{function}() takes only {', '.join(_POSITIONAL)} by place; name the others")
    named = dict(**dict(zip(_POSITIONAL, args)), **options)
    if "url_list" not in named and "config" not in named:
        raise TypeError(f"{function}() needs url_list")
    return named


def given(options: Mapping[str, Any]) -> dict[str, Any]:
    """Leaves out what is None, so that a dataset's own options hold."""
    return {name: value for name, value in options.items() if value is not None}


def text(value: Any) -> str:
    if isinstance(value, Mapping):  # as in split={"train": 0.98, "val": 0.02}
        value = [f"{name}={item}" for name, item in value.items()]
    if isinstance(value, (list, tuple, set)):
        return json.dumps([text(item) for item in value])
    # For a path in a bucket, such as cloudpathlib's, fspath would fetch a local copy.
    if isinstance(value, bytes) or (isinstance(value, os.PathLike) and "://" not in str(value)):
        return os.fsdecode(value)
    return str(value)
