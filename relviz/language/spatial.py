"""What relviz knows of place words: their spellings, synonyms and opposites. No scores are set here."""

# Spellings of one wording, after articles are dropped.
SPELLINGS = {
    **{
        f"{before}{side}{after}": f"{side} of"
        for side in ("left", "right")
        for before in ("", "to ", "on ", "at ")
        for after in ("", " of", " side of", " hand side of", " from", " to")
        if (before, side, after) != ("", "right", " to")
    },
    **dict.fromkeys(["front", "front of", "in front", "infront of", "at front of"], "in front of"),
    **dict.fromkeys(["in back of", "at back of"], "behind"),
    **dict.fromkeys(["on top", "top of", "atop"], "on top of"),
    "next": "next to",
    "besides": "beside",
    "inside of": "inside",
    "towards": "toward",
    "away": "away from",
}

# Each place, with the wordings that mean it.
_SYNONYMS = {
    "left of": [],
    "right of": [],
    "in front of": ["ahead of", "before"],
    "behind": [],
    "above": ["over"],
    "beneath": ["under", "underneath", "below"],
    "next to": ["beside", "alongside", "adjacent to", "near", "near to", "nearby", "close to", "by"],
    "toward": ["up to"],
    "away from": [],
    "past": [],
    "on": ["on top of", "upon", "onto"],
    "inside": ["in", "within"],
    "with": ["along with", "together with"],
}
SPATIAL_RELATIONS = {wording: place for place, wordings in _SYNONYMS.items() for wording in (place, *wordings)}

# After most verbs these are particles and name no place: "talking on", "writing in", "playing with".
PARTICLES = frozenset({"on", "onto", "upon", "in", "with", "by", "over", "up to", "before"})

# Verbs that say only how the subject rests or travels, so that a place word after them keeps its own meaning.
RESTING = frozenset(
    "crouching kneeling lying parking perching resting sitting sleeping squatting standing stopping".split()
)
TRAVELLING = frozenset(
    "coming crawling creeping cycling driving floating flying galloping going heading hopping jogging jumping leaping "
    "marching moving rolling running sailing skating sliding sprinting strolling swimming travelling trotting "
    "walking".split()
)
ANY_MOVEMENT = frozenset({"coming", "going", "heading", "moving", "travelling"})
# Actions that are mere contact, and part of many others.
CONTACTS = frozenset({"holding", "touching"})
# Actions that show in how a video goes on, more than in any one of its frames.
DRAWN_OUT = frozenset({"fighting", "fighting with", "playing with"})
# Actions that keep the two together.
ATTACHED = frozenset({"carrying", "holding", "riding", "wearing"})
# Actions that show in the paths of a video, and not in one picture.
PURSUITS = frozenset({"chasing", "following"})


def _both_ways(*pairs: tuple[str, str]) -> dict[str, str]:
    return dict(pairs) | {other: one for one, other in pairs}


# A is left of B just when B is right of A.
INVERSES = _both_ways(
    ("left of", "right of"), ("in front of", "behind"), ("above", "beneath"), ("next to", "next to"), ("with", "with")
)
# What a place becomes in a mirror, and when time runs backwards.
MIRRORED = _both_ways(("left of", "right of"))
REVERSED = _both_ways(("toward", "away from"))
REVERSED_ACTIONS = _both_ways(("picking up", "putting down"), ("sitting down on", "getting up from"))
# Places that only movement can show.
DIRECTIONS = frozenset({"toward", "away from", "past"})
# Places that nothing has while it rests.
ON_THE_MOVE = DIRECTIONS | {"with"}
