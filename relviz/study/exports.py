"""A study's ratings and results as files. None of them holds a rater's link."""

import json

from relviz.study import rendering
from relviz.study.ratings import ratings_of, to_csv
from relviz.study.report import report
from relviz.study.study import Study

FORMAT = "relviz-study"
VERSION = 1
KINDS = {"csv": "text/csv", "json": "application/json", "html": "text/html", "svg": "image/svg+xml"}
"""Each kind of export, which is also its file's extension, with its media type."""


def export_file(study: Study, kind: str) -> bytes:
    """An export as a file's bytes. Excel misreads a CSV that is not ASCII unless it starts with a byte order mark."""
    text = export(study, kind)
    return text.encode("utf-8-sig" if kind == "csv" and not text.isascii() else "utf-8")


def export(study: Study, kind: str) -> str:
    items = study.store.items()
    ratings = ratings_of(items)
    if kind == "csv":
        return to_csv(ratings)
    results = report(ratings)
    if kind == "html":
        return rendering.as_html(results, study.name, study.store.settings)
    if kind == "svg":
        return rendering.as_svg(results)
    record = {"format": FORMAT, "version": VERSION, "name": study.name, "settings": study.store.settings}
    return json.dumps({**record, "items": items, "report": results}, ensure_ascii=False, allow_nan=False, indent=1)
