"""How the names in box files match the names of photos and videos. Two names match if they share a key."""

import re
import unicodedata

from relviz.io.media import SUFFIXES

_ANY_SUFFIX = "|".join(sorted(suffix[1:] for suffix in SUFFIXES))
# Roboflow exports "my cat.jpg" as "my-cat_jpg.rf.<hash>.jpg", and Label Studio as "<hash>-my_cat.jpg". A date has no
# letter, which tells it from a hash.
_RENAMED = re.compile(rf"(.+?)(?:_(?:{_ANY_SUFFIX}))?\.rf\.\w+.*|(?!\d{{8}})[0-9a-f]{{8}}(?:-|__)(.+)")
_UPLOADED = re.compile(r"(?:^|/)upload/(?:\d+/)?\d{8}-([^/]+)$")
_BARE_FRAME = re.compile(r"(?:frame|img|image)?[_-]?\d{1,9}")
_NAMED_FRAME = re.compile(r"(.+?)[_-](?:frame[_-]?)?\d{1,9}")
# What CVAT and MOTChallenge call the file of a video, whose name is left to the folder.
_STOCK_NAME = re.compile(r"gt|det|annotations|instances_default")


def path_parts(name: str) -> list[str]:
    """The folders and the file name, in lower case. macOS stores an accent apart from its letter."""
    return re.split(r"[\\/]", unicodedata.normalize("NFC", name).casefold())


def stem(name: str) -> str:
    """The file name without a photo's or a video's suffix."""
    last = path_parts(name)[-1]
    start, dot, suffix = last.rpartition(".")
    return start if dot + suffix in SUFFIXES else last


def is_media(name: str) -> bool:
    return stem(name) != path_parts(name)[-1]


def media_keys(name: str) -> list[str]:
    """The keys of a photo or video, the surest first."""
    return [stem(name), _renamed_key(stem(name))]


def entry_keys(name: str) -> list[str]:
    """The keys of a name in a box file: its own, and the one that it had before a tool renamed it."""
    renamed = _RENAMED.fullmatch(stem(name)) or _UPLOADED.search(name)
    return [stem(name), *([_renamed_key(stem(renamed[renamed.lastindex or 0]))] if renamed else [])]


def video_keys(name: str) -> list[str]:
    """The keys of the video that a name is a part of, as "clip_12", "clip/img1/000012" and "clip/gt/gt" are."""
    if is_bare_frame(name) or _STOCK_NAME.fullmatch(stem(name)):
        return [stem(folder) for folder in path_parts(name)[:-1]]
    return [frame[1]] if (frame := _NAMED_FRAME.fullmatch(stem(name))) else []


def is_bare_frame(name: str) -> bool:
    """Whether a name is a frame's number and says nothing of its video, as "frame_000012.png"."""
    return bool(_BARE_FRAME.fullmatch(stem(name)))


def frame_number(name: str) -> int | None:
    """The last number in a file name."""
    numbers = re.findall(r"\d{1,9}", stem(name).partition(".rf.")[0])
    return int(numbers[-1]) if numbers else None


def _renamed_key(stem: str) -> str:
    """Tools replace spaces and punctuation, each in its own way. No stem has a slash."""
    return "/" + " ".join(re.findall(r"[^\W_]+", stem))
