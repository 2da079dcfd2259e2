"""A strict judge for E2E NLG: every attribute of the venue is stated, and nothing else is."""

import re

from benchmarks.real.wording import halved, numbers, plain, stems, ungrounded

KINDS = {
    "eatType": {"pub": "pubs?", "coffee shop": "coffee[ -]?(?:shop|house)s?|cafe", "restaurant": "restaurants?"},
    "food": {name: name for name in ("italian", "chinese", "japanese", "indian", "french", "thai", "mexican")}
    | {"english": "english|british", "fast food": "fast[ -]food"},
    "area": {
        "riverside": r"river\w*|waterfront",
        "city centre": "(?:city|town)(?:'s)?[ -]cent(?:re|er)|cent(?:re|er) of|downtown|central(?:ly)?",
    },
}
# The data has two spellings for each level of price and of rating, and its references use either for the other.
LEVELS = {
    "low": ("cheap", "less than £20", "1 out of 5"),
    "average": ("moderate", "£20-25", "3 out of 5"),
    "high": ("more than £30", "5 out of 5"),
}
DEGREES = {
    "low": "low(?:er|ly)?|poor(?:ly)?|bad(?:ly)?|below[ -]average",
    "average": "average(?:ly)?|moderate(?:ly)?|mid|medium|middle|reasonabl[ey]|fair|decent(?:ly)?",
    "high": "high(?:er|ly)?|(?:excellent|great|top|perfect|well)(?![ -]pric)|above[ -]average",
}
PRICES = {
    "low": r"cheap\w*|inexpensive|affordabl[ey]|budget|(?:less than|under|below) £?20",
    "average": r"£?20(?: ?pounds)? ?(?:-|to|and) ?£?25|mid[ -]?range",
    "high": r"expensive|pricey|costly|high[ -]end|(?:more than|over|above) £?30",
}
TOPICS = {"priceRange": r"pric\w+|cost\w*", "customer rating": r"rat(?:e[ds]?|ings?)|review\w*|rank\w*|satisfaction"}
STARS = {"1": "low", "3": "average", "5": "high"}
LABELS = {
    "eatType": "type of venue",
    "priceRange": "price",
    "customer rating": "rating",
    "familyFriendly": "family-friendly",
    "near": "nearby place",
}
NEUTRAL = stems(
    """venue place establishment eatery location locate situate find found call name known serve offer provide sell
    specialize feature food cuisine meal dish menu fare eat dine style type kind area side city town range customer
    people guest patron receive give given get earn hold score come go visit try look want like consider include base
    set sit lie fall stand available option choice environment setting currently unfortunately overall between less
    quite fairly scale around then something item"""
)
# These words have ground only if the input has the attribute.
GROUNDED_BY = {
    "near": stems("near nearby close next beside around proximity vicinity"),
    "priceRange": stems("price cost pound charge spend pay end"),
    "customer rating": stems("rate review rank star satisfaction"),
    "familyFriendly": stems(
        "family friendly kid child children adult welcome allow permit suitable cater oriented bring"
    ),
}
_SPELLED = {"one": 1, "two": 2, "three": 3, "four": 4, "five": 5, "twenty five": 25, "twenty": 20, "thirty": 30}
_NEGATION = r"(?:\b(?:not|none?|no|never|cannot)\b|n't\b)"
_CHILDREN = r"(?:famil(?:y|ies)(?![ -](?:owned|run))|kids?|child(?:ren)?)"
_STARS = (
    r"\b(\d)(?:(?: stars?)?(?:[ -]out[ -](?:of[ -])?| of |/)5|[ -]stars?)\b"
    r"|rat(?:ing of|ing is|ing:|ed) (\d)\b(?![ -]?(?:out|of|/|star|\.\d))"
)
_MEAN_OF = r"average (?:customer )?\w+ (?:range )?(?:of|is) (?:(?:[a-z]+ ){0,2}£?\d|high|low|cheap)"
_CLAUSE_END = r"[.,;!?]|\b(?:and|but|with|yet|though|although)\b"


def every_fact(case, output):
    said, _ = _read(case, output)
    missing = [f"{LABELS.get(k, k)} ({v})" for k, v in case["facts"].items() if (k, _level(k, v)) not in said]
    return halved(missing, "It does not state")


def nothing_invented(case, output):
    said, _ = _read(case, output)
    # Any place that serves food may be called a restaurant.
    true = {(key, _level(key, value)) for key, value in case["facts"].items()} | {("eatType", "restaurant")}
    faults = [f"{LABELS.get(key, key)} ({value})" for key, value in sorted(said - true)]
    faults += [f"the number {n}" for n in sorted(numbers(_in_figures(output)) - numbers(case.text))]
    return halved(faults, "The input does not give")


def no_additions(case, output):
    _, rest = _read(case, output)
    known = NEUTRAL.union(stems(case.text), *(GROUNDED_BY.get(key, ()) for key in case["facts"]))
    return halved(ungrounded(rest, known), "These words have no ground in the input")


def _level(key, value):
    levels = [level for level, spellings in LEVELS.items() if key in TOPICS and value in spellings]
    return levels[0] if levels else value.lower()


def _in_figures(text):
    text = re.sub("[\N{EN DASH}\N{EM DASH}]", "-", plain(text)).replace("twenty-five", "25")
    spelled = rf"\b(?:one(?=[ -](?:star|out))|{'|'.join(list(_SPELLED)[1:])})\b"
    return re.sub(r"\.00\b", "", re.sub(spelled, lambda found: str(_SPELLED[found[0]]), text))


def _read(case, output):
    """The (attribute, value) pairs that the text asserts, and the text without the words that asserted them."""
    said, text = set(), plain(output)
    # Names go first, so that Raja Indian Cuisine is not taken for Indian food.
    for key in ("near", "name"):
        if name := case["facts"].get(key):
            text, count = re.subn(rf"\b{re.escape(plain(name).removeprefix('the '))}\b", "it", text)
            said |= {(key, name.lower())} if count else set()
    text = _in_figures(text)
    rest = list(text)
    for key, value, found in _claims(text):
        rest[found.start() : found.end()] = " " * len(found[0])
        if value and (key == "familyFriendly" or not re.search(rf"{_NEGATION} (?:\w+ )?$", text[: found.start()])):
            said.add((key, value))
    return said, "".join(rest)


def _claims(text):
    for key, values in (KINDS | {"priceRange": PRICES}).items():
        for value, pattern in values.items():
            yield from ((key, value, found) for found in re.finditer(rf"(?<!\w)(?:{pattern})\b", text))
    for found in re.finditer(_STARS, text):
        stars = found[1] or found[2]
        yield "customer rating", STARS.get(stars, stars), found
    for level, pattern in DEGREES.items():
        for found in re.finditer(rf"(?<!above.)(?<!below.)(?<!than.)\b(?:{pattern})\b", text):
            # In "an average rating of 1 out of 5", the figure is the claim.
            is_mean = re.match(_MEAN_OF, text[found.start() :])
            yield from ((key, None if is_mean else level, found) for key in _topics(text, found))
    for found in re.finditer(rf"\b{_CHILDREN}\b(?:[ -](?:unfriendly|free))?|\badults?\b", text):
        before, after = _clause(text, found)
        if found[0].startswith("adult") and re.search(_CHILDREN, text):
            continue
        denied = (
            re.search(r"^adult|unfriendly|free", found[0])
            or re.search(rf"{_NEGATION}[ -](?:[\w-]+ ){{0,6}}$|\bun(?:suitable|friendly)", before)
            or re.match(rf"(?:[ -]friendly)?(?::| is| are)? ?{_NEGATION}", after)
        )
        yield "familyFriendly", "no" if denied else "yes", found


def _clause(text, found):
    return re.split(_CLAUSE_END, text[: found.start()])[-1], re.split(_CLAUSE_END, text[found.end() :])[0]


def _topics(text, found):
    """What a word such as "high" is said of: the noun just after it or, failing that, the last one before it."""
    noun = "|".join(TOPICS.values())
    after = text[found.end() :]
    ahead = re.match(rf"[ -](?:(?!and|but|with)\w+[ -]){{0,2}}?({noun})\b", after)
    both = re.match(rf" (?:customer )?({noun})(?: range)? and (?:customer )?({noun})(?: range)?[.,]", after)
    nouns = (both or ahead).groups() if both or ahead else re.findall(rf"\b(?:{noun})\b", _clause(text, found)[0])[-1:]
    return [key for key, pattern in TOPICS.items() if any(re.fullmatch(pattern, word) for word in nouns)]
