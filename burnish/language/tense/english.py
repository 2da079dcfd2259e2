"""The tense of the English clause that a date belongs to."""

import re

from burnish.language.dates import Period
from burnish.language.tense.clause import Clause

_PAIRS = (
    "was:be were:be had:have did:do began:begin became:become came:come went:go took:take made:make gave:give won:win "
    "lost:lose left:leave met:meet held:hold led:lead ran:run rose:rise fell:fall grew:grow sold:sell bought:buy "
    "built:build wrote:write saw:see got:get paid:pay spent:spend sent:send spoke:speak told:tell said:say found:find "
    "flew:fly drew:draw drove:drive broke:break brought:bring chose:choose fought:fight caught:catch taught:teach "
    "struck:strike sang:sing sank:sink stood:stand threw:throw withdrew:withdraw kept:keep shot:shoot fled:flee "
    "stole:steal wore:wear swept:sweep underwent:undergo overtook:overtake undertook:undertake rode:ride sat:sit "
    "born:born written:write taken:take given:give seen:see begun:begin shown:show chosen:choose done:do"
)
_IRREGULAR = dict(pair.split(":") for pair in _PAIRS.split())
_INTENDED = "going|set|due|scheduled|expected|slated|planned|planning|poised|about|projected|forecast|likely"
_ADVERBS = r"(?:(?:not|also|now|still|then|first|later|all|currently|\w{2,12}ly) ){0,2}"
_VERB = re.compile(
    rf"""(?P<future>(?:(?<!\bthe\ )(?<!\bhis\ )(?<!\bher\ )(?<!\ba\ )(?<!\bfree\ )\b(?:will|shall|won['’]t)|['’]ll
        |(?:\b(?:is|are|am)|['’]re)\ {_ADVERBS.replace(" ", "[ ]")}(?:(?:{_INTENDED})\ to|to(?=\ be\b))
        |\b(?:plans?|intends?|expects?|aims?)\ to)\ {_ADVERBS.replace(" ", "[ ]")}(?:be\ )?(?P<coming>\w+)
        |\b(?:is|are)\ {_ADVERBS.replace(" ", "[ ]")}(?:scheduled|slated|planned|due|set(?=\ for)))
    |(?P<other>\b(?:would|could|should|might|may|must|can)(?:\ not)?(?:\ have)?(?:\ been|\ be)?\ \w+
        |\b(?:was|were|been)\ {_ADVERBS.replace(" ", "[ ]")}(?:(?:{_INTENDED}|supposed|meant)\b|to\b)
        |\b(?:is|are|be|being|am)\b(?:\ {_ADVERBS.replace(" ", "[ ]")}\w+)?
        |\bto\ (?:be\ \w+|(?!the\b|an?\b|his\b|her\b|its\b|their\b)[a-z]+)
        |\b(?:[a-z]{{2,20}}ing|opens|begins|starts|ends|runs|expires|takes|comes|goes|arrives|closes|launches)\b)
    |(?P<past>\b(?:(?:was|were|had|did|has|have)\ {_ADVERBS.replace(" ", "[ ]")}(?:been\ )?)?
        (?P<done>[a-z]{{1,20}}[a-df-z]ed|agreed|freed|{"|".join(_IRREGULAR)})\b)""",
    re.VERBOSE,
)
_NOT_VERBS = frozenset({"hundred", "red", "bed", "shed", "sacred", "naked", "united", "limited"})
_DETERMINER = re.compile(r"\b(?:the|an?|its|his|her|their|of|in|for|with|\w+['’]s)[ ]$|-$", re.IGNORECASE)
_BOUNDARY = re.compile(
    r"[;:()—]| - |\b(?:that|which|who|whose|where|when|while|whereas|because|although|though|but|if|unless|what|how)\b"
)
_PREPOSITION = re.compile(
    r"\b(in|on|at|during|through|throughout|between|since|by|until|till|from|for|before|as of)[ ]"
    r"(?:(?:the|early|late|mid|spring|summer|fall|autumn|winter|beginning|start|end|middle|of|first|second|third|fourth"
    r"|last|half|quarter|year|morning|evening|night|Q[1-4]|[A-Z][a-z]{2,5}day,?)[ -]){0,5}$",
    re.IGNORECASE,
)
_EITHER_WAY = ("in", "on", "at", "during", "through", "throughout", "between", "as of")
_PLACING = {"past": (*_EITHER_WAY, "since", "from"), "future": (*_EITHER_WAY, "by", "until", "till", "before", "from")}
_NO_NOUN_FOLLOWS = re.compile(
    r" ?(?:$|[^\w\s'’\"“-]|(?:and|or|but|at|in|on|to|by|for|with|as|after|before|when|while|from|under|the|an?|that"
    r"|because|following|during|until|through|aged|where|due|amid|despite|if|so|\w+ing)\b)"
)
_LOOKS_AHEAD = re.compile(
    r"\b(?:plan|schedul|reschedul|expect|target|goal|aim|forecast|project(?:ed|ion)|predict|estimat|anticipat|due\b"
    r"|deadline|postpon|delay|defer|exten[ds]|pushed|book|reserv|promis|pledg|vow|commit|propos|invit|expir|slated"
    r"|cancel|called|effective|valid|upcoming|next\b|future|set\b|budget|warn|hop(?:e|ing)|eligib|qualif|ticket)",
    re.IGNORECASE,
)
_ARRANGES = re.compile("anno|said|say|tell|conf|agre|appr|orde|sign|awar|sele|choo|pick|secu|rene|offe|move|unve|ask")
_LOOKS_BACK = re.compile(
    r"\b(?:than|compared?|versus|vs|anniversary|commemorat\w+|remember\w*|levels?|unlike|as in|as it|back|set in"
    r"|(?:up|down) (?:from|on)|(?:results|earnings|figures|data|records|sales|events|purchases|losses) (?:from|in|on)"
    r"|(?:its|his|her|their|the) (?:\w+ )?(?:founding|death|birth|win|victory|defeat|loss|attack|crash|role|work) (?:in|on))\b"
)
_REPORTED = re.compile(r"\b(?:said|announced|told|wrote|predicted|promised|reported|stated|claimed|thought)\b")


def clause_of(sentence: str, period: Period) -> Clause | None:
    start, end = period.start, period.end
    left = max((found.end() for found in _BOUNDARY.finditer(sentence, 0, start)), default=0)
    right = found.start() if (found := _BOUNDARY.search(sentence, end)) else len(sentence)
    preposition = _PREPOSITION.search(sentence, max(start - 60, 0), start)
    lead = preposition.start() if preposition else start
    fronted = bool(re.search(r"(?:^|[;,] (?:and|but)|;|^\w+,) ?$", sentence[max(lead - 20, 0) : lead])) and (
        lead < 20 or not sentence[max(lead - 20, 0) : lead].isalpha()
    )
    earlier = [] if fronted else _verbs(sentence, left, lead)
    later = [verb for verb in _verbs(sentence, end, len(sentence) if fronted else right) if not _is_nonfinite(verb)]
    verb = _governor(earlier) if earlier else later[0] if later else None
    if verb is None or verb["other"]:
        return None
    word = verb["coming"] or verb["done"] or verb[0].split()[-1]
    clause = Clause("future" if verb["future"] else "past", _IRREGULAR.get(word, word).removesuffix("ed")[:4], False)
    if _is_quoted(sentence, start) or (verb["future"] and _REPORTED.search(sentence, 0, verb.start())):
        return None
    placing = preposition[1].lower() if preposition else None
    if placing == "for" and verb["future"] and not verb["coming"]:
        placing = "on"  # is scheduled for
    adverbial = placing in _PLACING[clause.tense] or (
        period.relative and not placing and not sentence[:start].endswith(("of ", "to "))
    )
    modifies = sentence[end : end + 2] in ("'s", "’s") or not (
        fronted or not earlier or _NO_NOUN_FOLLOWS.match(sentence, end)
    )
    if not adverbial or modifies or not (fronted or earlier):
        return clause
    between = sentence[verb.start() : start] if earlier else verb[0]
    if verb["future"]:
        looks_back = _LOOKS_BACK.search(sentence[verb.start() : start]) or (
            placing == "from" and len(between.split()) > 5
        )
        return clause._replace(certain=not looks_back and not (period.relative and placing == "from"))
    arranged = earlier and _ARRANGES.match(clause.verb) and sentence[verb.end() : lead].strip()
    is_participle = (
        verb[0] == word
        and re.search(r"(?:^|, )$", sentence[: verb.start()]) is None
        and any(v["future"] for v in later)
    )
    return clause._replace(certain=not (arranged or is_participle or _LOOKS_AHEAD.search(between)))


def _verbs(sentence: str, start: int, end: int) -> list[re.Match[str]]:
    """Without adjectives: `a planned route`, `the opening`."""
    return [
        verb
        for verb in _VERB.finditer(sentence, start, end)
        if verb["done"] not in _NOT_VERBS
        and (
            " " in verb[0]
            or verb[0] in ("was", "were")
            or not _DETERMINER.search(sentence, max(verb.start() - 12, 0), verb.start())
        )
    ]


def _is_nonfinite(verb: re.Match[str]) -> bool:
    return bool(verb["other"]) and (verb[0].startswith("to ") or (" " not in verb[0] and verb[0].endswith("ing")))


def _governor(verbs: list[re.Match[str]]) -> re.Match[str]:
    """The nearest. But what follows `will` in `will fly to join them` or `will start selling` is still to come."""
    finite = [verb for verb in verbs if not _is_nonfinite(verb)]
    if (
        finite
        and finite[-1]["future"]
        and not re.search(r"\b(?:after|for|of|since) \w+ing", verbs[-1].string[finite[-1].end() : verbs[-1].end()])
    ):
        return finite[-1]
    return verbs[-1]


def _is_quoted(sentence: str, at: int) -> bool:
    """A quotation keeps the tense of its own day."""
    before = sentence[:at]
    return before.count('"') % 2 == 1 or before.count("“") > before.count("”")
