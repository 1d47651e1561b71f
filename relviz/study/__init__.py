"""Blind rating of triplets by people."""
