"""English verbs in any form, brought to their -ing form."""

import re

_IRREGULAR_FORMS = """
beat beaten; bend bent; bind bound; bite bit bitten; blow blew blown; break broke broken; bring brought; build built;
burn burnt; buy bought; catch caught; cling clung; come came; creep crept; cut; dig dug; dive dove; do did done;
draw drew drawn; drink drank drunk; drive drove driven; eat ate eaten; fall fell fallen; feed fed; feel felt;
fight fought; find found; flee fled; fling flung; fly flew flown; get got gotten; give gave given; go went gone;
hang hung; have has had; hear heard; hide hid hidden; hit; hold held; hurt; keep kept; kneel knelt; lead led;
lean leant; leap leapt; lie lay lays laid lain laying; light lit; make made; meet met; overtake overtook overtaken;
pay paid; put; read; ride rode ridden; rise rose risen; run ran; see seen; sell sold; send sent; set; sew sewn;
shake shook shaken; shoot shot; show shown; shut; sing sang sung; sink sank sunk; sit sat seated; sleep slept;
slide slid; smell smelt; speak spoke spoken; spill spilt; spin spun; split; spread; stand stood; steal stole stolen;
stick stuck; strike struck; sweep swept; swim swam swum; swing swung; take took taken; teach taught; tear tore torn;
tell told; throw threw thrown; wake woke woken; wear wore worn; win won; write wrote written
"""
_BASES = {form: forms.split()[0] for forms in _IRREGULAR_FORMS.split(";") for form in forms.split()}
_UNCHANGED_PARTICIPLES = {"beat", "cut", "hit", "hurt", "put", "read", "run", "set", "shut", "split", "spread"}


def gerund(word: str) -> str:
    """The -ing form of a lower-case verb: "ride", "rides", "rode" and "ridden" all give "riding"."""
    if word not in _BASES:
        if re.search(r"[aeiouy].*ing$", word):
            return word
        if re.search(r".ie[ds]$", word):
            return word[:-3] + "ying"
        if _is_regular_past(word):
            return word[:-2] + "ing"
        word = re.sub(r"(?<=ss|sh|ch|zz)es$|(?<=[xo])es$|(?<=.[^su])s$", "", word)
    word = _BASES.get(word, word)
    if word.endswith("ie"):
        return word[:-2] + "ying"
    if re.search(r"[aeiouy].*[^eoy]e$|ue$", word):
        return word[:-1] + "ing"
    if re.fullmatch(r"(s?qu|[^aeiou]*)[aeiou][^aeiouwxy]", word):
        return word + word[-1] + "ing"
    return word + "ing"


def is_participle(word: str) -> bool:
    """Whether a verb can be passive, as "ridden" and "chased" can."""
    irregular = _BASES.get(word, word) != word and not word.endswith(("s", "ing"))
    return irregular or word in _UNCHANGED_PARTICIPLES or _is_regular_past(word)


def _is_regular_past(word: str) -> bool:
    return bool(re.search(r"[aeiouy].*(?<!e)ed$", word))
