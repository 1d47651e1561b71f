"""The manual's commands and snippets run, and what it names exists."""

import argparse
import inspect
import json
import pkgutil
import re
import runpy
import shlex
import shutil
import sys
import tomllib
from contextlib import ExitStack
from dataclasses import replace
from functools import cache, reduce
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import relviz
from relviz import cli, pipeline
from relviz.io.files import ASSETS
from relviz.io.media import open_media, write_video
from relviz.knowledge.facts import read_facts
from relviz.pipeline import Detector
from relviz.research.training.recipe import Recipe
from relviz.scene import Relation, SceneGraph, Track
from relviz.search.library import Library
from tests.clips import DOGS, picture

ROOT = Path(__file__).parents[1]
PAGES = {
    path.relative_to(ROOT).as_posix(): path.read_text("utf-8")
    for pattern in ("README.md", "CHANGELOG.md", "docs/*.md", "assets/*.md", "weights/*/*.md")
    for path in sorted(ROOT.glob(pattern))
}
CURRENT = [page for page in PAGES if page != "CHANGELOG.md"]  # The changelog names things that are gone.
FENCE = re.compile(r"^```(\w*)\n(.*?)^```$", re.M | re.S)
SHELLS = ("", "sh", "powershell")
# These take minutes, need data or a cluster, or never end. Their own tests run them.
ONLY_PARSED = re.compile(r"relviz (train|evaluate|app|check|graph build)\b|--ray|runs/mine")
OTHER_PROGRAMS_OPTIONS = {"--private"}
DEFAULT_ADDRESS = "http://127.0.0.1:7860"


def prose(page):
    return FENCE.sub("", PAGES[page])


def inline_code(page):
    return [" ".join(code.split()) for code in re.findall(r"`([^`]+)`", prose(page))]


def steps(page):
    """The page's fenced blocks as (language, text), with each line of a shell's as a step of its own."""
    for language, text in FENCE.findall(PAGES[page]):
        if language in SHELLS:
            yield from (("sh", line) for line in text.replace("\\\n", " ").splitlines())
        else:
            yield language, text


def commands(page, program):
    return [text for language, text in steps(page) if language == "sh" and text.startswith(f"{program} ")]


def runnable(page):
    return [
        (language, text)
        for language, text in steps(page)
        if language != "sh" or (text.startswith("relviz ") and not ONLY_PARSED.search(text))
    ]


class Stop(Exception):
    pass


def stop(*arguments, **options):
    raise Stop(*arguments)


@cache
def parser():
    """The parser that the `relviz` command builds."""
    with pytest.MonkeyPatch.context() as patch, pytest.raises(Stop) as stopped:
        patch.setattr(argparse.ArgumentParser, "parse_args", stop)
        cli.main([])
    return stopped.value.args[0]


def subcommands(command):
    return next((one.choices for one in command._actions if isinstance(one, argparse._SubParsersAction)), {})


def options(command):
    """Those of a command and of all below it."""
    own = {name for action in command._actions for name in action.option_strings if name.startswith("--")}
    return own.union(*map(options, subcommands(command).values()))


def options_in(text):
    return set(re.findall(r"(?<![\w-])--[a-z][a-z-]*", text))


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_to_a_file_and_a_heading(page):
    broken = []
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", prose(page)):
        file, _, anchor = link.partition("#")
        target = ((ROOT / page).parent / file).resolve() if file else ROOT / page
        if not target.exists() or (anchor and anchor not in anchors(target.relative_to(ROOT).as_posix())):
            broken.append(link)
    assert broken == []


def test_the_readme_lists_every_page():
    listed = set(re.findall(r"\]\(([^)#]+)", PAGES["README.md"].partition("## Manual")[2]))
    assert listed == {"CHANGELOG.md", *(page for page in PAGES if page.startswith("docs/"))}


@pytest.mark.parametrize("page", CURRENT)
def test_the_files_and_python_names_on_a_page_exist(page):
    folders = ("relviz", "benchmarks", "configs", "tests", "docs", "weights")
    files = [path.as_posix() for path in (*ROOT.iterdir(), *(p for top in folders for p in (ROOT / top).rglob("*")))]
    code = [*inline_code(page), *commands(page, "relviz"), *commands(page, "python")]
    named = {name for text in code for name in re.findall(r"[\w/-]+\.(?:py|toml|webp)\b", text)}
    assert [name for name in named if not any(file.endswith(f"/{name}") for file in files)] == []
    for name in {name for text in inline_code(page) for name in re.findall(r"^relviz(?:\.\w+)+", text)}:
        assert pkgutil.resolve_name(name)


@pytest.mark.parametrize("page", CURRENT)
def test_the_commands_and_options_on_a_page_exist(page):
    for line in commands(page, "relviz"):
        assert parser().parse_args(shlex.split(line, comments=True)[1:]).run
    for line in commands(page, "make"):
        assert f"\n{line.split()[1]}:" in (ROOT / "Makefile").read_text()
    for code in inline_code(page):  # In a sentence, a command may lack its arguments.
        command = parser()
        if code.startswith("relviz "):
            for word in code.split()[1:]:
                command = subcommands(command)[word] if subcommands(command) else command
        if code.startswith(("relviz ", "--")):
            assert options_in(code) - OTHER_PROGRAMS_OPTIONS <= options(command), code


def test_every_command_and_option_is_in_the_manual():
    manual = "\n".join(text for page, text in PAGES.items() if page.startswith("docs/"))
    assert options(parser()) <= options_in(manual)
    for name, command in subcommands(parser()).items():
        assert f"relviz {name}" in PAGES["docs/command-line.md"]
        assert [action for action in subcommands(command) if f"relviz {name} {action}" not in manual] == []


def test_the_benchmarks_take_their_documented_arguments(monkeypatch):
    monkeypatch.setattr(relviz, "load", stop)
    lines = {text for page in CURRENT for text in (*inline_code(page), *commands(page, "python"))}
    lines = [line for line in lines if line.startswith("python -m benchmarks ")]
    assert lines
    for line in lines:
        monkeypatch.setattr(sys, "argv", shlex.split(line, comments=True)[2:])
        with pytest.raises(Stop):
            runpy.run_module("benchmarks")


@pytest.mark.parametrize(
    ("page", "method"),
    [("docs/python.md", Detector.analyze), ("docs/python.md", Detector.score), ("docs/search.md", Library.search)],
)
def test_signatures_are_those_of_the_code(page, method):
    _, *parameters = inspect.signature(method).parameters.values()
    signature = inspect.Signature([one.replace(annotation=one.empty) for one in parameters])
    assert f"{method.__name__}{signature}" in inline_code(page)


@pytest.fixture(scope="module")
def stand_ins(tmp_path_factory):
    """Small files under the names that the manual's examples use."""
    root = tmp_path_factory.mktemp("manual")
    clip = root / "clip.mp4"
    write_video(clip, [(step / 4, picture(size=(320, 240))) for step in range(9)], fps=4)
    shutil.copytree(ASSETS, root / "assets")
    copies = {
        clip: ["assets/holding_a_box.mp4", "footage/clip.mp4", "videos/clip.mp4", "clips/clip.mp4", "more/clip.mov"],
        DOGS: ["photo.jpg", "photos/photo.jpg"],
    }
    texts = {
        "gt/gt.txt": "".join(f"{frame},{id},{90 * id},60,80,90,1,dog\n" for frame in (1, 9) for id in (1, 2)),
        "runs/track/labels/classes.txt": "dog\n",
        "runs/track/labels/clip_1.txt": "0 0.4 0.4 0.2 0.4 1\n0 0.6 0.5 0.2 0.4 2\n",
        "_annotations.coco.json": json.dumps(
            {
                "images": [{"id": 1, "file_name": "photo.jpg"}],
                "categories": [{"id": 1, "name": "dog"}],
                "annotations": [{"image_id": 1, "category_id": 1, "bbox": [x, 90, 150, 200]} for x in (200, 350)],
            }
        ),
    }
    contents = {name: source.read_bytes() for source, names in copies.items() for name in names}
    for name, content in (contents | {name: text.encode() for name, text in texts.items()}).items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content)
    return root


def add_marked_results(folder):
    """Two photos of a "person" and a "horse" to search and to teach from, one marked right and one wrong."""
    folder.mkdir()
    for verdict, photo in ((True, folder / "right.png"), (False, folder / "wrong.png")):
        Image.fromarray(picture(size=(320, 240))).save(photo)
        person = Track(0, "person", 1.0, np.zeros(1), np.array([[100.0, 60, 170, 160]]))
        horse = replace(person, id=1, label="horse", boxes=person.boxes + 50)
        relation = Relation(0, "grooming", 1, 0.5, verdict=verdict)
        SceneGraph(open_media(photo).media, (person, horse), (relation,)).save(photo.with_suffix(".json"))


@pytest.fixture(scope="module")
def analyses():
    return {}


@pytest.fixture
def workplace(stand_ins, analyses, detector, tmp_path, monkeypatch):
    """A copy of the stand-ins as the current folder. The models are the session's, and nothing is analysed twice."""
    monkeypatch.chdir(shutil.copytree(stand_ins, tmp_path / "work"))
    monkeypatch.setenv("RELVIZ_STUDIES", str(tmp_path / "studies"))
    monkeypatch.setenv("GRADIO_TEMP_DIR", "")  # A server sets it, and this puts it back.
    monkeypatch.setenv("GRADIO_ANALYTICS_ENABLED", "False")
    analyze, real_load = Detector.analyze, pipeline.load

    def load(checkpoints=(), **options):
        inspect.signature(real_load).bind(**options)
        return reduce(Detector.with_checkpoint, checkpoints, detector)

    def remembered(self, source, progress=None, **options):
        inspect.signature(analyze).bind(self, source, **options)
        key = Path(source).read_bytes(), repr({name: value for name, value in options.items() if value})
        if key not in analyses:
            analyses[key] = analyze(self, source, **options)
        return replace(analyses[key], media=replace(analyses[key].media, name=Path(source).name))

    monkeypatch.setattr(pipeline, "load", load)
    monkeypatch.setattr(Detector, "analyze", remembered)
    return Path.cwd()


def run_command(line):
    words = shlex.split(line, comments=True)[1:]
    expanded = [str(one) for word in words for one in (Path().glob(word) if "*" in word else [word])]
    assert cli.main(expanded) == 0, line


def run_python(code, names, detector):
    with ExitStack() as stack:
        if "gradio_client" in code:
            from relviz.ui.engine import Engine
            from relviz.ui.server import serving

            # It must reach the test's own server, and send no telemetry.
            assert f'Client("{DEFAULT_ADDRESS}", analytics_enabled=False)' in code
            code = code.replace(
                DEFAULT_ADDRESS, stack.enter_context(serving(Engine(lambda: detector), [DOGS], "127.0.0.1"))
            )
        exec(code, names)


@pytest.mark.parametrize("page", [page for page in CURRENT if runnable(page)])
def test_a_page_runs_from_top_to_bottom(page, workplace, detector):
    if page == "docs/search.md":
        add_marked_results(workplace / "results")
    names = {}
    for language, text in runnable(page):
        match language:
            case "sh":
                run_command(text)
            case "python":
                run_python(text, names, detector)
            case "json":
                assert SceneGraph.from_json(text).relations
            case "toml":
                assert Recipe.model_validate(tomllib.loads(text)).sources
            case "csv":
                Path("facts.csv").write_text(text)
                assert len(read_facts("facts.csv")) == text.count("\n") - 1
            case _:
                assert language in ("math", "text"), f"nothing checks a block of {language}"


@pytest.mark.parametrize(
    ("example", "words", "triplet"),
    [
        ("two_dogs.jpg", "standing next to", "dog standing next to dog"),
        ("photographer.jpg", "person looking through camera", "person looking through camera"),
        ("coffee.jpg", "cup on table", "cup on dining table"),
    ],
)
def test_what_the_readme_says_to_try_is_found(example, words, triplet, workplace, detector):
    assert words in PAGES["README.md"]
    listed = (ASSETS / example).with_suffix(".objects.txt")
    names = detector.objects_for(words, listed.read_text() if listed.exists() else None)
    scene = detector.score(detector.analyze(ASSETS / example, objects=names), words)
    labels = {track.id: track.label for track in scene.objects}
    assert {f"{labels[one.subject]} {one.predicate} {labels[one.object]}" for one in scene.relations} == {triplet}


def test_the_table_of_questions_is_how_they_are_read(detector):
    table = PAGES["docs/search.md"].partition("| Typed | Subject | Predicate | Object |\n")[2].partition("\n\n")[0]
    rows = [row.strip("| ").split(" | ") for row in table.splitlines()[1:]]
    assert rows
    for typed, subject, predicates, target in rows:
        read = [(one.subject or "any", one.predicate, one.object or "any") for one in detector.read(typed).readings]
        assert read == [(subject, predicate, target) for predicate in predicates.split(", and ")]


def test_the_size_of_the_knowledge_graph_is_as_stated(detector):
    sizes = detector.scorers["image"].graph.summary()
    assert sizes
    assert [size for size in sizes.values() if f"{size:,}" not in PAGES["docs/knowledge-graph.md"]] == []
