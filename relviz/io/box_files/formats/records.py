"""What the readers of JSON and XML share."""

from typing import Annotated
from xml.etree.ElementTree import Element

from pydantic import BaseModel, ConfigDict, Field

from relviz.io.tables import parse_number

Id = Annotated[int | str, Field(union_mode="left_to_right")]
"""3, 3.0 and "3" are one id."""


class Record(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False, str_strip_whitespace=True, coerce_numbers_to_str=True)


def stated_size(width: float | None, height: float | None) -> tuple[float, float] | None:
    """A picture's size. Tools write 0 or nothing where they do not know it."""
    return (width, height) if width and height and min(width, height) >= 1 else None


def xml_size(element: Element | None) -> tuple[float, float] | None:
    """The size in the `width` and `height` children of an element."""
    if element is None:
        return None
    return stated_size(*(parse_number(element.findtext(side, "").strip() or "0") for side in ("width", "height")))
