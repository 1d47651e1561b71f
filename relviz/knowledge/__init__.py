"""The knowledge graph, the matching of words to it, and the user's own facts."""
