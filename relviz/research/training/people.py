"""The nouns that the networks read as "person", since every false example that they learn from is about one."""

import numpy as np

from relviz.backbones.text_embedder import TextEmbedder
from relviz.knowledge.nouns import Nouns


def words_for_people(nouns: Nouns, embedder: TextEmbedder) -> str:
    """`ModelConfig.people`: WordNet's words for a person, less those that CLIP takes for things, as it does "ruler".

    CLIP's opinion is a least-squares fit of who is a person among the graph's nouns, on their text embeddings.
    """
    words = nouns.taxonomy.words_for("person")
    known, is_person = nouns.vectors, np.isin(nouns.names, words)
    weights = np.linalg.solve(known.T @ known + np.eye(known.shape[1]), known.T @ (is_person - is_person.mean()))
    opinions = embedder.embed(words).numpy() @ weights + is_person.mean()
    return " ".join(word for word, opinion in zip(words, opinions, strict=True) if opinion > 0.35)
