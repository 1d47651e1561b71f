"""Training of the relation models."""
