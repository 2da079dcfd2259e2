"""The tense of the English clause that a date belongs to."""

import re
from datetime import date

from burnish.language.dates import Period
from burnish.language.tense.clause import RECENT_YEARS, Clause, is_quoted

_PAIRS = (
    "was:be were:be had:have did:do began:begin became:become came:come went:go took:take made:make gave:give won:win "
    "lost:lose left:leave met:meet held:hold led:lead ran:run rose:rise fell:fall grew:grow sold:sell bought:buy "
    "built:build wrote:write saw:see got:get paid:pay spent:spend sent:send spoke:speak told:tell said:say found:find "
    "flew:fly drew:draw drove:drive broke:break brought:bring chose:choose fought:fight caught:catch taught:teach "
    "struck:strike sang:sing sank:sink stood:stand threw:throw withdrew:withdraw kept:keep shot:shoot fled:flee "
    "stole:steal wore:wear swept:sweep underwent:undergo overtook:overtake undertook:undertake rode:ride sat:sit "
    "knew:know felt:feel heard:hear slid:slide swam:swim ate:eat blew:blow froze:freeze sought:seek lent:lend "
    "rebuilt:rebuild sworn:swear known:know drawn:draw stolen:steal broken:break beaten:beat driven:drive "
    "born:born written:write taken:take given:give seen:see begun:begin shown:show chosen:choose done:do"
)
_IRREGULAR = dict(pair.split(":") for pair in _PAIRS.split())
_INTENDED = "going|set|due|scheduled|expected|slated|planned|planning|poised|about|projected|forecast|likely"
_ADVERBS = r"(?:(?:not|also|now|still|then|first|later|all|\w{2,12}ly)\ ){0,2}"
_VERB = re.compile(
    rf"""(?P<future>(?:(?<!\bthe\ )(?<!\bhis\ )(?<!\bher\ )(?<!\ba\ )(?<!\bfree\ )\b(?:will|shall|won['’]t)|['’]ll
        |(?:\b(?:is|are|am)|['’](?:re|m)|['’]s(?=\ going))\ {_ADVERBS}(?:(?:{_INTENDED})\ to|to(?=\ be\b))
        |\b(?:plans?|intends?|expects?|aims?)\ to)\ {_ADVERBS}(?:be\ )?(?P<coming>\w+)
        |\b(?:is|are)\ {_ADVERBS}(?:scheduled|slated|planned|due|set(?=\ for)))
    |(?P<other>\b(?:would|could|should|might|may|must|can)(?:\ not)?(?:\ have)?(?:\ been|\ be)?\ \w+
        |\b(?:was|were|been)\ {_ADVERBS}(?:(?:{_INTENDED}|supposed|meant)\b|to\b)
        |\b(?:is|are|be|being|am)\b(?:\ {_ADVERBS}\w+)?
        |\bto\ (?:be\ \w+|(?!the\b|an?\b|his\b|her\b|its\b|their\b)[a-z]+)
        |\b(?:[a-z]{{2,20}}ing|opens|begins|starts|ends|runs|expires|takes|comes|goes|arrives|closes|launches
            |premieres|debuts|resumes|kicks)\b)
    |(?P<past>\b(?:(?:was|were|had|did|has|have)\ {_ADVERBS}(?:been\ )?)?
        (?P<done>(?:^[A-Z](?=[a-z]+ed\ (?:in|on|by|at)\b))?[a-z]{{1,20}}[a-df-z]ed
            |(?:(?<=\b[Hh]e\ )|(?<=\b[Ss]he\ )|(?<=\b[Ii]t\ ))(?:hit|quit|cut|put|beat|shut|split|set)
            |agreed|freed|^Born|^Built|^Held|{"|".join(_IRREGULAR)})\b)""",
    re.VERBOSE,
)
_NOT_VERBS = frozenset({"hundred", "red", "bed", "shed", "sacred", "naked", "united", "limited"})
_DETERMINER = re.compile(r"\b(?:the|an?|its|his|her|their|of|in|for|with|as|\w+['’]s)[ ]$|-$", re.IGNORECASE)
_ADJECTIVE = re.compile(
    r"\b(?:the|an?|its|his|her|their) (?:early|first|last|final|special|new|public|private|\w+al) $"
)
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
    r" *(?:$|[^\w\s'’\"“-]|(?:and|or|but|at|in|on|to|by|for|with|as|after|before|when|while|from|under|the|an?|that"
    r"|because|following|during|until|through|aged|where|due|amid|despite|if|so|but|is|was|were|will|he|she|it|they|\w+ing)\b)"
)
_LOOKS_AHEAD = re.compile(
    r"\b(?:plan|schedul|reschedul|expect|target|goal|aim|forecast|project(?:ed|ion)|predict|estimat|anticipat|due\b"
    r"|deadline|postpon|delay|defer|exten[ds]|pushed|book|reserv|promis|pledg|vow|commit|propos|invit|expir|slated"
    r"|cancel|called|effective|valid|upcoming|next\b|future|set\b|budget|warn|hop(?:e|ing)|eligib|qualif|ticket)",
    re.IGNORECASE,
)
_ARRANGES = re.compile(
    "say|tell|conf|agre|orde|secu|offe|ask|find|upda|chan|add|upgr|down|swit|arra|pay|send|chec|need|want|requ|ment"
    "|list|modi|regi|rent|keep|save|disc|prep"
)
_MAY_ARRANGE = re.compile("anno|appr|sign|awar|sele|choo|pick|rene|move|unve|buy|purc|crea|hire")
"""These look ahead only with an occasion as their object: `announced a concert on`, but `announced its team on`."""
_OCCASION = re.compile(
    r"\b(?:concert|tour|show|gig|meeting|event|election|vote|referendum|launch|release|opening|closure|start|return"
    r"|visit|strike|sale|summit|conference|festival|match|game|fight|race|final|hearing|trial|wedding|party|call|date"
    r"|session|class|increase|rise|cut|ban|change|end|retirement|premiere|host|olympic|cup|for(?! [$£€\d])|to)s?\b",
    re.IGNORECASE,
)
_LASTS = re.compile("serv|rema|stay|live|liv$|work|play|last|hold|lead|teac|rul$|reig|oper|cont|chai|coac")
_SCHEDULES = re.compile(r"(?:opens|expires|launches|closes|premieres|debuts|resumes|kicks off|takes place|comes out)\b")
_FICTION = re.compile(r"\b(?:story|plot|novel|scene|episode|book|chapter|narrative|action|film|game)\b")
_BOOKABLE = re.compile(
    r"\b(?:flight|train|bus|appointment|seat|trip|slot|delivery|departure|table|room|stay|reminder)s?\b"
)
_LOOKS_BACK = re.compile(
    r"\b(?:than|compared?|versus|vs|anniversary|commemorat\w+|remember\w*|levels?|unlike|(?:after|for|of|since) \w+ing"
    r"|as in|as it|back|set in"
    r"|(?:up|down) (?:from|on)|(?:results|earnings|figures|data|records|sales|events|purchases|losses) (?:from|in|on)"
    r"|(?:its|his|her|their|the) (?:\w+ )?(?:founding|death|birth|win|victory|defeat|loss|attack|crash|role|work)"
    r" (?:in|on))\b"
)
_ASIDE = re.compile(r'\([^()]{0,200}\)|["“][A-Z][^"“”]{0,80}[^"“”.,!? ]["”]')
"""Brackets and titles."""
_OPENING = re.compile(r"(?:^|[;,] (?:and|but)|[;:]|^\w+,|^But|^And|\b(?:when|where|because|however)) ?$")
_ALONGSIDE = re.compile(r"\b(?:after|before|while|by) $")
_REPORTED = re.compile(r"\b(?:said|announced|told|wrote|predicted|promised|reported|stated|claimed|thought)\b")


def clause_of(sentence: str, period: Period, today: date) -> Clause | None:
    sentence = _ASIDE.sub(lambda aside: _blanked(aside, period), sentence)
    preposition = _PREPOSITION.search(sentence, max(period.start - 60, 0), period.start)
    if preposition and preposition[1].lower() == "since" and period.first > today:
        because = re.match(r" (?:is|will|has|marks|falls)\b|['’]s", sentence[period.end :])
        return Clause("past", "", not (because or is_quoted(sentence, period.start)))
    lead = preposition.start() if preposition else period.start
    fronted = bool(_OPENING.search(sentence, max(lead - 20, 0), lead))
    left = max((found.end() for found in _BOUNDARY.finditer(sentence, 0, lead)), default=0)
    earlier = [] if fronted else _verbs(sentence, left, lead)
    right = None if fronted else _BOUNDARY.search(sentence, period.end)
    later = [v for v in _verbs(sentence, period.end, right.start() if right else len(sentence)) if _is_finite(v)]
    verb = next((verb for verb in reversed(earlier) if _is_finite(verb)), None if earlier or not later else later[0])
    if verb is None or (verb["other"] and not _is_schedule(sentence, verb, period, today)):
        return None
    word = (verb["coming"] or verb["done"] or verb[0].split()[-1]).lower()
    clause = Clause("past" if verb["past"] else "future", _IRREGULAR.get(word, word).removesuffix("ed")[:4], False)
    placing = preposition[1].lower() if preposition else None
    if placing == "for" and verb["future"] and not verb["coming"]:
        placing = "on"  # is scheduled for
    if verb["past"] and ((placing == "by" and fronted) or (placing in ("until", "till") and _LASTS.match(clause.verb))):
        placing = "in"
    if not _is_adverbial(sentence, period, placing, clause, fronted) or is_quoted(sentence, period.start):
        return clause
    between = sentence[verb.end() : lead] if earlier else ""
    if clause.tense == "future":
        origin = placing == "from" and len(between.split()) > 2 and not 0 < (period.last - period.first).days < 27
        looks_back = origin or _LOOKS_BACK.search(f"{between}{placing}")
        return clause._replace(certain=not (looks_back or _REPORTED.search(sentence, 0, verb.start())))
    looks_ahead = (
        _LOOKS_AHEAD.search(verb[0] + between)
        or _BOOKABLE.search(between)
        or (between.strip() and _ARRANGES.match(clause.verb))
        or (_MAY_ARRANGE.match(clause.verb) and _OCCASION.search(between))
        or (
            verb[0].startswith(("has ", "have ")) and placing not in ("since", "as of")
        )  # the present perfect takes no date
        or any(v.start() > verb.start() and not _ALONGSIDE.search(sentence, 0, v.start()) for v in earlier)
        or (
            not fronted and verb[0].lower() == word and any(v["future"] for v in later)
        )  # cars sold in 2035 will be electric
    )
    return clause._replace(certain=not looks_ahead)


def _is_schedule(sentence: str, verb: re.Match[str], period: Period, today: date) -> bool:
    """`The shop opens on 3 May` looks ahead, and `the story opens in 1914` does not."""
    recent = today.year - period.last.year <= RECENT_YEARS
    return recent and bool(_SCHEDULES.match(sentence, verb.start())) and not _FICTION.search(sentence, 0, verb.start())


def _blanked(aside: re.Match[str], period: Period) -> str:
    return aside[0] if aside.start() < period.start < aside.end() else " " * len(aside[0])


def _is_adverbial(sentence: str, period: Period, placing: str | None, clause: Clause, fronted: bool) -> bool:
    if sentence.startswith(("'s", "’s"), period.end) or not (fronted or _NO_NOUN_FOLLOWS.match(sentence, period.end)):
        return False
    if period.relative and placing in (None, "from"):
        return placing is None and not sentence.endswith(("of ", "to "), 0, period.start)
    return placing in _PLACING[clause.tense]


def _verbs(sentence: str, start: int, end: int) -> list[re.Match[str]]:
    """Without adjectives: `a planned route`, `the opening`."""
    return [
        verb
        for verb in _VERB.finditer(sentence, start, end)
        if verb["done"] not in _NOT_VERBS
        and (
            " " in verb[0]
            or verb[0] in ("was", "were")
            or not any(p.search(sentence, max(verb.start() - 24, 0), verb.start()) for p in (_DETERMINER, _ADJECTIVE))
        )
    ]


def _is_finite(verb: re.Match[str]) -> bool:
    return not verb["other"] or not (verb[0].startswith("to ") or (" " not in verb[0] and verb[0].endswith("ing")))
