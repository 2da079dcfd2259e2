"""What the two strict judges share: which words claim nothing, and how faults become a score."""

import re
import unicodedata

from burnish import Finding
from burnish.language.words import fold, terms

FUNCTION_WORDS = frozenset(
    re.findall(
        r"\w+",
        """a about after all along also although am an and another any are as at be because been being both but by can
        could d despite did do does doesn don during each for from had has have having he her here him his how however
        i if in into is isn aren it its itself just ll m may more no non none nor not of on one only or our out over re
        s she should so some somewhere such t than that the their them there these they this those though through to too
        under until up us ve very was we well were what when where whereas which while who whom whose will with within
        would yes yet you your""",
    )
)


def plain(text):
    """In lower case and without accents, since `cafe` names the same place as `Café`."""
    return "".join(c for c in unicodedata.normalize("NFD", fold(text)) if not unicodedata.combining(c))


def words(text):
    return re.findall(r"[^\W\d_]+", re.sub(r"(?<=\d)(?:st|nd|rd|th)\b", "", plain(text)))


def stems(text):
    return set(terms(" ".join(words(text))))


def numbers(text):
    return {n.replace(",", "").lstrip("0") or "0" for n in re.findall(r"\d+(?:,\d{3})*(?:\.\d+)?", text)}


def ungrounded(output, known):
    """The content words whose stems are not among the `known`."""
    return [word for word in dict.fromkeys(words(output)) if word not in FUNCTION_WORDS and not stems(word) <= known]


def halved(faults, lead):
    """Each fault halves the score: one wrong fact is not nearly right, yet fewer faults must rank higher."""
    return Finding(0.5 ** len(faults), f"{lead}: {', '.join(faults[:8])}." if faults else "")


def prose(case, output):
    """A copy of the input, or a list of its values, would otherwise pass every other check."""
    joined = (set(words(output)) - set(words(case.text))) & FUNCTION_WORDS
    if joined and not re.search(r"[\[\]|]", output):
        return True
    return Finding(0, "It is a list or a copy of the input, not a sentence.")
