"""Seeded damage to parsed JSON."""

ODD = [None, True, -1, 0, 1e308, 10**30, float("nan"), "", "x", [], [[]], {}]


def mutated(value, generator):
    """`value` with one thing inside it removed or replaced."""
    if not isinstance(value, dict | list) or not value or generator.random() < 0.1:
        return generator.choice(ODD)
    key = generator.choice(list(value) if isinstance(value, dict) else range(len(value)))
    if generator.random() < 0.15:
        del value[key]
    else:
        value[key] = mutated(value[key], generator)
    return value
