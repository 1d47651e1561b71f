"""The explorer as one HTML file that needs no server and no network."""

import html
import json
import tempfile
from pathlib import Path
from typing import Any

from relviz.errors import RelvizError
from relviz.io.files import scratch_folder
from relviz.io.media import make_preview
from relviz.limits import MAX_REPORT_MEDIA_BYTES
from relviz.scene import SceneGraph
from relviz.views import explorer, heatmap
from relviz.views.thumbnails import crop_thumbnails

_DETAILED_PAIRS = 20
_POLICY = (
    "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data: blob:; media-src data:"
)
_PAGE = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="{policy}">
<title>{name} · relviz</title>
<style>{stylesheet}</style>
<body class="rv-report">
<h1>{name}</h1>
<main></main>
<script type="application/json" id="report">{report}</script>
{scripts}
<script>
relviz.Explorer.report(document.querySelector("main"), JSON.parse(document.getElementById("report").text));
</script>
</html>
"""


def report_html(
    scene: SceneGraph, source: str | Path | None = None, start: float | None = None, end: float | None = None
) -> str:
    """The report, with `source` from `start` to `end` seconds in it. Without one, boxes move on a plain ground."""
    pairs = list(dict.fromkeys((relation.subject, relation.object) for relation in scene.relations))[:_DETAILED_PAIRS]
    figures = {
        "overview": explorer.as_dicts(heatmap.overview(scene)),
        **{f"{one},{other}": explorer.as_dicts(heatmap.pair_figures(scene, one, other)) for one, other in pairs},
    }
    return _page(scene, source, start, end, figures if figures["overview"] else None)


def notebook_html(scene: SceneGraph, source: str | Path | None = None) -> str:
    """The explorer in a frame, for a notebook. It leaves out the heatmaps, as plotly would add 5 MB to each cell."""
    page = html.escape(_page(scene, source, None, None, None))
    return f'<iframe sandbox="allow-scripts" style="width: 100%; height: 820px; border: 0" srcdoc="{page}"></iframe>'


def _page(
    scene: SceneGraph, source: str | Path | None, start: float | None, end: float | None, figures: dict[str, Any] | None
) -> str:
    report = {
        **explorer.view(scene, crop_thumbnails(scene, source) if source else {}),
        "clip": _embedded(source, start, end) if source else None,
        "figures": figures,
    }
    libraries = [explorer.VIS, explorer.PLOTLY] if figures else [explorer.VIS]
    scripts = [*(library.read_text(encoding="utf-8") for library in libraries), explorer.script()]
    return _PAGE.format(
        policy=_POLICY,
        name=html.escape(scene.media.name),
        stylesheet=explorer.STYLESHEET.read_text(encoding="utf-8"),
        report=json.dumps(report, separators=(",", ":")).replace("<", "\\u003c"),
        scripts="\n".join(f"<script>{script}</script>" for script in scripts),
    )


def _embedded(source: str | Path, start: float | None, end: float | None) -> dict[str, Any]:
    with scratch_folder(Path(tempfile.gettempdir())) as folder:
        clip = make_preview(source, Path(folder, "clip"), start, end)
        if clip.path.stat().st_size > MAX_REPORT_MEDIA_BYTES:
            raise RelvizError(f"A report holds at most {MAX_REPORT_MEDIA_BYTES // 10**6} MB of video: trim the clip.")
        return clip.at(explorer.data_url(clip.media_type, clip.path.read_bytes()))
