"""What every view agrees on: colours, and how much fits on a picture."""

# Light enough for dark text, and far enough apart that neighbouring ids never look alike.
PALETTE = (
    "#38bdf8", "#fb923c", "#4ade80", "#f472b6", "#facc15", "#a78bfa",
    "#2dd4bf", "#f87171", "#bef264", "#818cf8", "#d6a77a", "#e879f9",
)  # fmt: skip
INK = "#0f172a"

MAX_ARROWS = 6
MAX_PREDICATES_PER_ARROW = 2
CROWD = 8  # With more objects than this in view, only those with an arrow are named.
TRAIL_SECONDS = 0.8
NOVEL_MARK = "✦"


def colour(track_id: int) -> str:
    """An object's colour. It follows the id, so it survives filtering, renaming and saving."""
    return PALETTE[track_id % len(PALETTE)]
