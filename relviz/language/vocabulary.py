"""The predicates that are scored when none are typed."""

ACTIONS = (
    "holding",
    "riding",
    "carrying",
    "wearing",
    "using",
    "looking at",
    "playing with",
    "eating",
    "drinking from",
    "reading",
    "feeding",
    "petting",
    "hugging",
    "talking to",
    "talking on",
    "pushing",
    "kicking",
    "throwing",
    "catching",
    "chasing",
    "sitting on",
    "sitting at",
    "standing on",
    "lying on",
)
SPATIAL = ("on", "in", "under", "next to", "in front of", "behind")
MOVEMENTS = ("following", "walking with", "moving toward", "moving past", "moving away from")

DEFAULTS = {"image": ACTIONS + SPATIAL, "video": ACTIONS + MOVEMENTS + SPATIAL}
