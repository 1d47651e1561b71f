"""The relation models and their checkpoints."""
