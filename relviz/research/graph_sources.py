"""The graph's sources, read as facts, and the graph built from them."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator
from itertools import product
from pathlib import Path

from relviz.backbones.text_embedder import TextEmbedder
from relviz.errors import RelvizError
from relviz.io.tables import read_text
from relviz.knowledge.graph import KnowledgeGraph
from relviz.knowledge.nouns import Taxonomy
from relviz.language.phrases import PREPOSITIONS, parse, plain
from relviz.research.datasets.captions import caption_triplets
from relviz.research.datasets.vrd import read_vrd
from relviz.scene import Fact

SOMETHING = "something"
"""The object of a fact that names none, such as "a dog can bark"."""

# WordNet's file gives no order of senses, so the sense that a photo is likeliest to show gets a head start.
_VISIBLE = {"Tops": 3.0, "animal": 1.0, "artifact": 1.0, "food": 1.0, "body": 0.5, "object": 0.5, "person": 0.0}
# Where that is not enough for a common label, the class that its sense belongs to.
_KIND_OF = {
    "banana": "edible fruit",
    "bat": "club",
    "couch": "seat",
    "head": "external body part",
    "kid": "juvenile",
    "mouse": "electronic device",
    "plane": "heavier-than-air craft",
    "tie": "neckwear",
    "toilet": "plumbing fixture",
}
_PEOPLE = {"someone", "somebody", "you", "i", "we", "he", "she", "people", "human", "everyone", "anyone"}
_THINGS = {"something", "thing", "it", "them", "stuff", "object"}
_FILLERS = {"a", "an", "the", "your", "my", "his", "her", "their", "its", "some", "most", "many", "all", "to"}
_NO_ACTIONS = {"be", "can", "do", "not", "get", "go", "make", "need", "want", "like", "become", "cause", "mean", "have"}
_STATIC = {"AtLocation": "at", "HasA": "having", "PartOf": "part of"}
# In these, a side such as "feed horse" is something that a person does.
_EVENTS = {"HasSubevent", "HasPrerequisite", "HasFirstSubevent", "HasLastSubevent", "MotivatedByGoal", "CausesDesire"}


def build_graph(data: Path, embedder: TextEmbedder) -> KnowledgeGraph:
    """From `knowledge/`, VRD's training split and the training captions, all under `data`."""
    folder = data / "knowledge"
    taxonomy = read_wordnet(folder / "wordnet_nouns.tsv")
    annotations = (
        Fact(scene.tracks[r.subject].label, r.predicate, scene.tracks[r.object].label, 1, "vrd")
        for scene in read_vrd(data / "vrd", "train")
        for r in scene.relations
    )
    captions = (
        Fact(subject, predicate, target, 1, "captions")
        for _, split, subject, predicate, target in caption_triplets(data / "captions" / "captions.tsv")
        if split == "train"
    )
    facts = [
        *annotations,
        *read_counts(folder / "visual_genome_triplets.tsv", "visual_genome"),
        *read_counts(folder / "vidor_triplets.tsv", "vidor"),
        *_well_attested([*captions, *read_conceptnet(folder / "conceptnet.tsv", taxonomy)], taxonomy),
    ]
    return KnowledgeGraph.empty(taxonomy, embedder.embed(["person"]).shape[1]).with_facts(facts, embedder)


def read_wordnet(path: Path) -> Taxonomy:
    """From rows of id, lexicographer's file, lemmas, hypernyms and parts. Each lemma keeps its most general sense."""
    rows = _rows(path, 5)[1:]
    number = {row[0]: index for index, row in enumerate(rows)}
    # Of several hypernyms, one outside the top file says most; among those in it, "person" comes after "causal agent".
    hypernyms = [[number[key] for key in row[3].split("|") if key in number] for row in rows]
    parents = [next((one for one in own if rows[one][1] != "Tops"), own[-1]) if own else -1 for own in hypernyms]
    kinds = [0] * len(rows)
    for sense in parents:
        for _ in range(len(rows)):
            if sense < 0:
                break
            kinds[sense] += 1
            sense = parents[sense]
        else:
            raise RelvizError(f"{path.name} has a noun that is a kind of itself.")
    choices = defaultdict(list)
    for sense, (_, group, lemmas, _, parts) in enumerate(rows):
        weight = _VISIBLE.get(group, 0) + (kinds[sense] + 1).bit_length() / 2 + 0.5 * bool(parts)
        for place, lemma in enumerate(lemmas.split("|")):
            meant = _KIND_OF.get(lemma) in rows[parents[sense]][2].split("|")
            choices[plain(lemma)].append((meant, weight + 2 * (place == 0) - 3 * lemma.istitle(), sense))
    senses = {lemma: max(options)[-1] for lemma, options in choices.items()}

    def kept(sense: int) -> int:
        """Of two senses of a word with one parent, such as two of "table", the chosen one takes the other's kinds."""
        chosen = senses[plain(rows[sense][2].partition("|")[0])]
        return chosen if sense >= 0 and parents[chosen] == parents[sense] else sense

    return Taxonomy(senses, [kept(parent) for parent in parents])


def read_counts(path: Path, source: str) -> Iterator[Fact]:
    """From rows of subject, predicate, object and count. A class such as "sheep/goat" is shared between its names."""
    for subject, predicate, target, count in _rows(path, 4)[1:]:
        if not count.isdecimal():
            raise RelvizError(f"{path.name} has the count “{count}”, which is not a whole number.")
        pairs = list(product(subject.split("/"), target.split("/")))
        for one, other in pairs:
            yield Fact(one, re.sub(r"\(.*\)", "", predicate), other, int(count) / len(pairs), source)


def read_conceptnet(path: Path, taxonomy: Taxonomy) -> Iterator[Fact]:
    """From rows of relation, head and tail, those that tell who does what to which physical thing, each once."""
    rows = _rows(path, 3)
    openers = Counter(tail.partition(" ")[0] for kind, _, tail in rows if kind in ("CapableOf", "ReceivesAction"))
    verbs = (
        {verb for verb, count in openers.items() if count >= 2 and parse(verb).verb} - _NO_ACTIONS - _FILLERS - _PEOPLE
    )
    triplets = set()
    for kind, head, tail in rows:
        thing, (action, target) = _noun(head, taxonomy), _action(tail, verbs, taxonomy)
        if kind in _STATIC:
            triplets.add((thing, _STATIC[kind], _noun(tail, taxonomy)))
        elif kind in ("CapableOf", "Desires"):
            triplets.add((thing, action, target))
        elif kind == "ReceivesAction":
            triplets.add(("person", action.partition(" ")[0], thing))
        elif kind == "UsedFor" and target == SOMETHING:
            triplets.add(("person", action, thing))
        elif kind == "UsedFor" and action:
            triplets |= {("person", action, target), ("person", f"{action.partition(' ')[0]} with", thing)}
        if kind in _EVENTS or (kind in ("UsedFor", "Causes") and not thing):
            triplets.add(("person", *_action(head, verbs, taxonomy)))
        if kind in _EVENTS:
            triplets.add(("person", action, target))
    return (Fact(*triplet, 1, "conceptnet") for triplet in sorted(triplets) if all(triplet))


def _noun(text: str, taxonomy: Taxonomy) -> str:
    """The physical thing that a short noun phrase names, or ""."""
    embedder = [word for word in text.split() if word not in _FILLERS]
    if not 0 < len(embedder) <= 2:
        return ""
    if embedder[-1] in _PEOPLE | _THINGS:
        return "person" if embedder[-1] in _PEOPLE else SOMETHING
    return next((noun for noun in (" ".join(embedder), *embedder[1:]) if noun in taxonomy.senses), "")


def _action(text: str, verbs: Collection[str], taxonomy: Taxonomy) -> tuple[str, str]:
    """The predicate and the object of "sit on chair at home"; empty where there is no verb or no physical thing."""
    verb, *rest = text.split() or [""]
    if verb not in verbs or (text in taxonomy.senses and rest):
        return "", ""
    predicate = f"{verb} {rest.pop(0)}" if rest and rest[0] in PREPOSITIONS else verb
    end = next((index for index, word in enumerate(rest) if word in PREPOSITIONS), len(rest))
    return predicate, _noun(" ".join(rest[:end]), taxonomy) if rest else SOMETHING


def _well_attested(facts: Iterable[Fact], taxonomy: Taxonomy) -> list[Fact]:
    """Facts parsed from free text, without the words that occur so rarely that they may be slips."""
    facts = list(facts)
    nouns = Counter(noun for fact in facts for noun in (fact.subject, fact.object))
    predicates = Counter(parse(fact.predicate).text for fact in facts)
    kept = {noun for noun, count in nouns.items() if count >= (2 if taxonomy.sense(noun) >= 0 else 10)}
    return [f for f in facts if f.subject in kept and f.object in kept and predicates[parse(f.predicate).text] >= 3]


def _rows(path: Path, columns: int) -> list[list[str]]:
    rows = [line.split("\t") for line in read_text(path).splitlines() if line]
    if any(len(row) != columns for row in rows):
        raise RelvizError(f"{path.name} must have {columns} columns, parted by tabs, in every row.")
    return rows
