"""Counts in the study's messages."""


def counted(count: int, noun: str) -> str:
    """The count with its noun, such as "1 clip" or "2,000 clips"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
