"""`relviz graph`: build the knowledge graph, or ask it something."""

from argparse import Namespace, _SubParsersAction
from pathlib import Path


def register(commands: _SubParsersAction) -> None:
    parser = commands.add_parser("graph", help="build or query the knowledge graph")
    actions = parser.add_subparsers(required=True, metavar="ACTION")
    build = actions.add_parser("build", help="build the graph from its sources")
    build.add_argument("data", type=Path, metavar="DATA", help="the folder that holds knowledge/, vrd/ and captions/")
    build.add_argument("--out", type=Path, metavar="FILE", help="where to write it (default: over the shipped graph)")
    build.set_defaults(run=run_build)
    ask = actions.add_parser("ask", help="show the facts that support a triplet")
    for name in ("subject", "predicate", "object"):
        ask.add_argument(name)
    ask.add_argument("--facts", action="append", default=[], metavar="FILE", help="a CSV or TSV of facts to add")
    ask.set_defaults(run=run_ask)


def run_build(args: Namespace) -> int:
    from relviz.backbones.text_embedder import TextEmbedder
    from relviz.knowledge.graph import SHIPPED_GRAPH
    from relviz.research.graph_sources import build_graph

    graph, out = build_graph(args.data, TextEmbedder.load()), args.out or SHIPPED_GRAPH
    graph.save(out)
    sizes = ", ".join(f"{count:,} {name}" for name, count in graph.summary().items())
    print(f"{out}: {sizes}, {out.stat().st_size / 1e6:.1f} MB")
    return 0


def run_ask(args: Namespace) -> int:
    from relviz.knowledge.facts import load_graph
    from relviz.language.phrases import check, parse

    phrase = parse(args.predicate)
    check(phrase)
    subject, target = phrase.ends(args.subject, args.object)
    facts = load_graph(args.facts).facts(subject, phrase, target)
    lines = [f"{fact.subject} {fact.predicate} {fact.object}: {fact.instances:g} in {fact.source}" for fact in facts]
    print("\n".join(lines) or "No fact supports it.")
    return 0
