"""Typed phrases, their embeddings and the knowledge graph."""
