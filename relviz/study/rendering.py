"""A report as text, as HTML and as the paper's bar chart."""

from __future__ import annotations

import textwrap
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from relviz.study.criteria import SCALE, TITLES
from relviz.study.report import Report
from relviz.study.wording import counted

PAGES = Path(__file__).parent / "pages"
# Okabe and Ito's colours, which stay apart for colour-blind readers.
_COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#f0e442", "#999999")
_templates = Environment(
    loader=FileSystemLoader(PAGES), autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
)


class Table(NamedTuple):
    """A section of the report. A row with fewer cells than `columns` ends in a sentence that spans the rest."""

    title: str
    method: str
    columns: Sequence[str]
    rows: Sequence[Sequence[str]]


def tables(report: Report) -> list[Table]:
    """The sections that have something to show."""
    sections = [
        Table(
            "Mean ratings",
            "The mean of all ratings from 1 to 5. Intervals come from resampling clips.",
            ["Criterion", "System", "Mean", "95% interval", "Ratings", "Clips"],
            [
                [TITLES[name], system, *_cells(means[name], "mean"), *_count(means[name], "mean", "ratings", "clips")]
                for name in report["criteria"]
                for system, means in report["means"].items()
            ],
        ),
        Table(
            "Paired tests",
            "A two-sided permutation test of the difference in each clip. Holm's p corrects for all rows here.",
            ["Criterion", "Systems", "Difference", "95% interval", "p", "Holm's p", "Clips"],
            [
                [
                    TITLES[test["criterion"]],
                    " minus ".join(test["systems"]),
                    *_cells(test, "difference", "+.2f"),
                    *(_p(test[key]) for key in ("p", "p_holm") if test[key] is not None),
                    *_count(test, "p", "clips"),
                ]
                for test in report["comparisons"]
            ],
        ),
        Table(
            "Agreement between raters",
            "Krippendorff's ordinal alpha: 1 is full agreement and 0 is chance. A shared item counts once.",
            ["Criterion", "Alpha", "95% interval", "Items"],
            [
                [TITLES[name], *_cells(entry, "alpha", ".3f"), *_count(entry, "alpha", "items")]
                for name, entry in report["agreement"].items()
                if name in report["criteria"]
            ],
        ),
        Table(
            "Most disagreed on",
            "Items by the mean gap between two of their raters, each on its worst criterion.",
            ["Item", "Clip", "Systems", "Criterion", "Ratings"],
            [
                [
                    entry["triplet"] or entry["item"],
                    entry["clip"],
                    ", ".join(entry["systems"]),
                    TITLES[entry["criterion"]],
                    ", ".join(f"{rater}: {rating}" for rater, rating in entry["ratings"].items()),
                ]
                for entry in report["disputed"]
            ],
        ),
        Table(
            "Comments",
            "",
            ["Item", "Clip", "Rater", "Comment"],
            [[e["triplet"] or e["item"], e["clip"], e["annotator"], e["comment"]] for e in report["comments"]],
        ),
    ]
    return [section for section in sections if section.rows]


def summary(report: Report) -> str:
    counts = report["counts"]
    clips = f" in {counted(counts['clips'], 'clip')}" if counts["clips"] else ""
    return (
        f"{counted(counts['ratings'], 'rating')} of {counted(counts['items'], 'item')}{clips} by "
        f"{counted(counts['annotators'], 'rater')}, and {counted(counts['skipped'], 'answer')} of “can't tell”."
    )


def as_text(report: Report) -> str:
    lines = [summary(report), *report["notes"]]
    for table in tables(report):
        rows = [[_printable(cell) for cell in row] for row in [table.columns, *table.rows]]
        widths = [max((len(row[n]) for row in rows if n < len(row) - 1), default=0) for n in range(len(table.columns))]
        lines += ["", table.title, *textwrap.wrap(table.method, 110)]
        lines += ["  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
    return "\n".join(lines)


def as_fragment(report: Report, settings: Mapping[str, Any]) -> str:
    """The results as HTML for a page that has study.css. All text in it is escaped."""
    return _render("results.html", report, settings=settings)


def as_html(report: Report, name: str, settings: Mapping[str, Any] | None = None) -> str:
    """One file that needs no other, with the study's `settings` where they are known."""
    return _render("report.html", report, name=name, settings=settings)


def as_svg(report: Report) -> str:
    """Figure 5 of the DCRAN paper, with intervals: a group of bars for each criterion."""
    return _render("chart.svg", report)


def _render(template: str, report: Report, **more: Any) -> str:
    shared = {"titles": TITLES, "scale": SCALE, "colours": _COLOURS, "printable": _printable, "counted": counted}
    return _templates.get_template(template).render(
        report=report, tables=tables(report), summary=summary(report), **shared, **more
    )


def _cells(entry: Mapping[str, Any], key: str, style: str = ".2f") -> list[str]:
    """A figure and its interval, or why there is none."""
    if entry[key] is None:
        return [f"Undefined. {entry['undefined']}" if "undefined" in entry else "No ratings."]
    interval = " to ".join(format(bound, style) for bound in entry["interval"] or ())
    return [format(entry[key], style), interval or "–"]


def _count(entry: Mapping[str, Any], key: str, *counts: str) -> list[str]:
    return [] if entry[key] is None else [str(entry[count]) for count in counts]


def _p(value: float) -> str:
    return "< 0.001" if value < 0.001 else f"{value:.3f}"


def _printable(text: str) -> str:
    """Without line breaks and control codes, which a terminal would obey and XML forbids."""
    return "".join(letter if letter.isprintable() else " " for letter in text)
