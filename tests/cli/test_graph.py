from relviz.cli import main
from relviz.knowledge.graph import KnowledgeGraph
from relviz.language.phrases import parse
from relviz.scene import Fact
from tests.photo_support import RIDER, write_vrd

WORDNET = """id|lexfile|lemmas|hypernyms|parts
1|Tops|person||
2|person|man|1|
3|animal|horse||
4|artifact|boat||
"""
SOURCES = {
    "knowledge/wordnet_nouns.tsv": WORDNET,
    "knowledge/visual_genome_triplets.tsv": "subject|predicate|object|count\nman|sit on|horse|7\n",
    "knowledge/vidor_triplets.tsv": "subject|predicate|object|count\nman|play(instrument)|guitar/banjo|4\n",
    "knowledge/conceptnet.tsv": "CapableOf|someone|row boat\nCapableOf|man|row boat\nCapableOf|man|row\n",
    "captions/captions.tsv": "file|split|caption\n"
    + "a.jpg|train|A man feeds a horse .\n" * 3
    + "b.jpg|val|A man washes a horse .\n" * 3,
}


def test_build_reads_every_source_and_no_test_split(tmp_path, capsys):
    person, horse = RIDER
    write_vrd(tmp_path / "vrd", {"a.jpg": [(person, "ride", horse)]}, {"b.jpg": [(person, "kick", horse)]})
    (tmp_path / "vrd" / "annotations_test.json").unlink()
    for name, text in SOURCES.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text.replace("|", "\t"))
    assert main(["graph", "build", str(tmp_path), "--out", str(tmp_path / "graph.npz")]) == 0
    assert "predicates" in capsys.readouterr().out

    graph = KnowledgeGraph.load(tmp_path / "graph.npz")
    for fact in (
        Fact("person", "riding", "horse", 1, "vrd"),
        Fact("man", "sitting on", "horse", 7, "visual_genome"),
        Fact("man", "playing", "banjo", 2, "vidor"),
        Fact("man", "feeding", "horse", 3, "captions"),
        Fact("man", "rowing", "boat", 1, "conceptnet"),
    ):
        assert fact in graph.facts("person", parse(fact.predicate), fact.object)
    assert "washing" not in graph.predicates.index


def test_ask_shows_the_users_fact_first(tmp_path, capsys):
    (tmp_path / "facts.csv").write_text("woman,rides,horse\n")
    assert main(["graph", "ask", "horse", "ridden by", "person", "--facts", str(tmp_path / "facts.csv")]) == 0
    assert capsys.readouterr().out.startswith("woman riding horse: 1 in user\n")
