"""Seeded damage to parsed JSON, and to bytes."""

ODD = [None, True, -1, 0, 1e308, 10**30, float("nan"), "", "x", "\ud800", [], [[]], {}]
SPLINTERS = [b"", b"-", b"9" * 30, b"e999", b'"', b",", b";", b"\t", b"\n", b"\r", b"\0", b"\xff", "é写".encode()]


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


def splintered(content, generator):
    """`content` with up to three short runs of its bytes replaced."""
    for _ in range(generator.randint(1, 3)):
        place = generator.randrange(len(content))
        content = content[:place] + generator.choice(SPLINTERS) + content[place + generator.randint(0, 3) :]
    return content
