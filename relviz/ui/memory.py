"""How much memory a result takes."""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import fields, is_dataclass
from typing import Any

_SAMPLE = 256


def footprint(value: Any) -> int:
    """The bytes in nested dataclasses, mappings, sequences and arrays. A long sequence is judged by a sample."""
    parts: Sequence[Any] = ()
    if isinstance(value, Mapping):
        parts = list(value.values())
    elif isinstance(value, tuple | list):
        parts = value
    elif is_dataclass(value):
        parts = [getattr(value, field.name) for field in fields(value)]
    sample = parts[:: len(parts) // _SAMPLE + 1]
    own = max(sys.getsizeof(value), getattr(value, "nbytes", 0))
    return own + sum(map(footprint, sample)) * len(parts) // max(1, len(sample))
