"""Data sets, training and evaluation. Detection needs none of it."""
