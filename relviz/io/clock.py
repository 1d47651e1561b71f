"""Times as people type them."""

import re

from relviz.errors import RelvizError


def seconds(typed: str | None) -> float | None:
    """A time typed as "90", "1,5 s", "1:30" or "1:02:03.5", or None for nothing."""
    text = (typed or "").strip()
    if not text:
        return None
    match = re.fullmatch(r"((?:\d{1,6}:){0,2}(?:\d{1,6}|\d{0,6}[.,]\d+)) ?s?", text)
    if not match:
        raise RelvizError(f"“{text[:40]}” is not a time: type seconds, such as 90, or minutes and seconds, as 1:30.")
    return sum(float(part) * 60**power for power, part in enumerate(match[1].replace(",", ".").split(":")[::-1]))
