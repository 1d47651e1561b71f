"""Plotly figures of what the model computed. Every cell is one value of a `PairTrace`, or a difference of two.

A figure's `layout.meta` holds its `title`, and a `caption` that says how to read it.
"""

import html
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import plotly.graph_objects as go

from relviz.scene import Array, PairTrace, SceneGraph

MAX_PAIRS = 150
MAX_COLUMNS = 16
MAX_PAIR_PREDICATES = 8

_PROBABILITY = "Probability"
_COSINE = "Cosine similarity"
_CHANGE = "Difference of cosines"


class _Layer(NamedTuple):
    title: str
    unit: str
    caption: str


_LAYERS = {
    "score": _Layer("Score", _PROBABILITY, "How likely each triplet is: the brighter, the likelier."),
    "static": _Layer(
        "Static CLIP prompts",
        _COSINE,
        "In CLIP's space, each pair against CLIP's own embedding of the fixed prompt “a photo of PREDICATE”, less the "
        "mean prompt. The scale is that of the DRP prompts too.",
    ),
    "dynamic": _Layer(
        "DRP prompts",
        _COSINE,
        "In CLIP's space, each pair against the prompt that Dynamic Relational Prompting (DRP) made for it from the "
        "fixed one. The scale is that of the static prompts too.",
    ),
    "difference": _Layer(
        "DRP − static",
        _CHANGE,
        "Red where Dynamic Relational Prompting (DRP) brought the prompt closer to the pair than the fixed one is, and "
        "blue where it moved it away. In our measurements, DRP is no more accurate than the fixed prompts.",
    ),
    "proposal": _Layer(
        "Proposal", _PROBABILITY, "How likely the two are to interact or, for a spatial relation, to be related at all."
    ),
    "fusion": _Layer("Fusion", _PROBABILITY, "How likely each triplet is from boxes, labels and pixels."),
    "knowledge": _Layer("Knowledge", _PROBABILITY, "How likely each triplet is from those and the knowledge graph."),
    "pixels": _Layer(
        "Pixels",
        _COSINE,
        "How well CLIP finds the triplet's sentence to fit the pair's crop. Empty cells were not needed.",
    ),
}
_SIMILARITIES = {
    "dynamic": "relation · DRP prompt",
    "static": "relation · static prompt",
    "prompt": "DRP prompt · static prompt",
}
_PARTS = {"proposal": "proposal", "fusion": "fusion", "knowledge": "knowledge"}


def overview(scene: SceneGraph) -> list[go.Figure]:
    """Pairs by predicates, best first: a figure for each kind of value. `layout.meta.pairs` has each row's ids."""
    traces = sorted(_traces(scene), key=lambda trace: -_at_best(trace, "score").max())[:MAX_PAIRS]
    if not traces:
        return []
    columns = _columns(traces, MAX_COLUMNS)
    keys = set().union(*(trace.values for trace in traces))
    grids = {key: np.array([_at_best(trace, key)[columns] for trace in traces]) for key in keys}
    if {"dynamic", "static"} <= keys:
        grids["difference"] = grids["dynamic"] - grids["static"]
    moment = " Each cell is taken at the moment when its triplet scored best." if scene.media.kind == "video" else ""

    figures = []
    for key, layer in _LAYERS.items():
        if key in grids and np.isfinite(grids[key]).any():
            together = [grids[name] for name in ("dynamic", "static") if name in grids and key in ("dynamic", "static")]
            cells = go.Heatmap(
                z=_listed(grids[key]),
                x=_ticks(scene.predicates[column] for column in columns),
                y=_ticks(_pair_name(scene, trace) for trace in traces),
                xgap=2,
                ygap=2,
                hovertemplate="%{y}<br>%{x}: %{z:.3f}<extra></extra>",
                **_scale(layer.unit, np.array(together or grids[key])),
            )
            figure = _figure(
                [cells], layer.title, layer.caption + moment + _omitted(scene, columns), "category", "category"
            )
            figure.layout.meta = {
                **figure.layout.meta,
                "pairs": [[int(trace.subject), int(trace.object)] for trace in traces],
                "predicates": [scene.predicates[column] for column in columns],
            }
            figures.append(figure)
    return figures


def pair_figures(scene: SceneGraph, subject: int, target: int) -> list[go.Figure]:
    """For one ordered pair: predicates by time if it is a video, and the three values behind each score."""
    trace = next((trace for trace in _traces(scene) if (trace.subject, trace.object) == (subject, target)), None)
    if trace is None:
        return []
    columns = _columns([trace], MAX_PAIR_PREDICATES)
    predicates = _ticks(scene.predicates[column] for column in columns)
    figures = []
    if scene.media.kind == "video":
        edges, places = _time_cells(trace.windows)
        grid = np.full((len(columns), len(edges) - 1), np.nan)
        grid[:, places] = trace.values["score"][:, columns].T
        cells = go.Heatmap(
            z=_listed(grid),
            x=edges.round(3).tolist(),
            y=predicates,
            ygap=2,
            hovertemplate="%{y} at %{x:.1f} s: %{z:.3f}<extra></extra>",
            **_scale(_PROBABILITY, grid),
        )
        caption = "The score in each window, before merging. Click to go there."
        figures.append(_figure([cells], "Predicates by time", caption + _omitted(scene, columns), "linear", "category"))
        figures[-1].layout.xaxis.title = "Seconds"

    for names, title, unit, caption in (
        (_SIMILARITIES, "Three similarities", _COSINE, "The cosines of DCRAN's section 4.4, at each best moment."),
        (_PARTS, "Three parts", _PROBABILITY, "What each part of the photo model made of each predicate."),
    ):
        bars = [
            go.Bar(name=name, x=_listed(_at_best(trace, key)[columns]), y=predicates, orientation="h", marker_color=ink)
            for (key, name), ink in zip(names.items(), ("#6366f1", "#f59e0b", "#94a3b8"), strict=True)
            if key in trace.values
        ]
        if bars:
            figures.append(_figure(bars, title, caption + _omitted(scene, columns), "linear", "category"))
            figures[-1].layout.xaxis.title = unit
    return figures


def _time_cells(windows: Array) -> tuple[Array, Array]:
    """The edges of cells along time, and each window's cell. Windows halve their overlap, and a pause stays empty."""
    starts, ends = windows.T
    middles = (starts[1:] + ends[:-1]) / 2
    lefts = np.r_[starts[0], np.maximum(starts[1:], middles)]
    rights = np.r_[np.minimum(ends[:-1], middles), max(ends[-1], lefts[-1] + 1e-3)]
    edges = np.unique(np.r_[lefts, rights])
    return edges, np.flatnonzero(np.isin(edges, lefts))


def _traces(scene: SceneGraph) -> list[PairTrace]:
    known = scene.tracks.keys()
    return [trace for trace in scene.traces if trace.values["score"].size and {trace.subject, trace.object} <= known]


def _at_best(trace: PairTrace, key: str) -> Array:
    """For each predicate, the value in the window where it scored best."""
    scores = trace.values["score"]
    if key not in trace.values:
        return np.full(scores.shape[1], np.nan)
    return trace.values[key][np.nan_to_num(scores).argmax(axis=0), np.arange(scores.shape[1])]


def _columns(traces: Sequence[PairTrace], count: int) -> Array:
    best = np.nan_to_num([_at_best(trace, "score") for trace in traces]).max(axis=0)
    return np.argsort(-best, kind="stable")[:count]


def _omitted(scene: SceneGraph, columns: Array) -> str:
    total = len(scene.predicates)
    return f" These are the best {len(columns)} of {total} predicates." if total > len(columns) else ""


def _pair_name(scene: SceneGraph, trace: PairTrace) -> str:
    return f"{scene.names[trace.subject]} → {scene.names[trace.object]}"


def _ticks(texts: Iterable[str]) -> list[str]:
    """Plotly reads tags and links in its labels, so users' words are escaped."""
    return [html.escape(text, quote=False) for text in texts]


def _listed(values: Array) -> list[Any]:
    return np.where(np.isfinite(values), values.astype(float).round(5), None).tolist()  # type: ignore[call-overload]


def _scale(unit: str, values: Array) -> dict[str, Any]:
    """Probabilities run from 0 to 1, differences are centred on 0, and cosines span the values that occur."""
    if unit == _PROBABILITY:
        low, high = 0.0, 1.0
    elif unit == _CHANGE:
        high = max(float(np.nanmax(np.abs(values))), 0.01)
        low = -high
    else:
        low, high = float(np.nanmin(values)), float(np.nanmax(values))
    return {
        "zmin": low,
        "zmax": high,
        "colorscale": "RdBu_r" if unit == _CHANGE else "Viridis",
        "colorbar": {"title": {"text": unit, "side": "right"}, "thickness": 10, "outlinewidth": 0},
        "hoverongaps": False,
    }


def _figure(data: list[Any], title: str, caption: str, x_type: str, y_type: str) -> go.Figure:
    layout = {
        "template": {},
        "meta": {"title": title, "caption": caption},
        "xaxis": {"type": x_type, "automargin": True, "showgrid": False},
        "yaxis": {
            "type": y_type,
            "automargin": True,
            "showgrid": False,
            "autorange": "reversed",
            "ticklabelstandoff": 4,
        },
        "legend": {"orientation": "h", "y": 1.0, "yanchor": "bottom"},
    }
    return go.Figure(data, layout)
