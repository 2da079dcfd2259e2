"""Whether a user's message corrects or rejects the reply before it, in English or Korean. It errs toward no."""

import re

OPENING_CHARS = 240
_PARTS = "answer|reply|response|result|output|summary|total|date|number|name|format|translation|link"
_ABOUT = rf"(?:that|this|it|these|those|your (?:\w+ )?\w+|the (?:{_PARTS})s?)"
_END = r"(?= ?(?:[.!,:;\n]|$))"
_IS = r"(?:'s|s| is| was| are| were| looks| seems)(?: (?:still|all|just|completely|totally|simply|also|way|far|much))*"
_NOT_SO = rf"(?:quite |really |at all )?(?:right(?! now| away| to )|it{_END}|correct|true|accurate|what (?:i|we)\b)"
_TOO = r"too (?:long|short|verbose|wordy|vague|formal)"
_LEAD = r"(?:(?:no+|nope|nah|hmm+|um+|ugh|well|but|and|ok|okay|wait|actually|sorry|thanks|hey|please)\b[\s,.!-]*)*"
_PLAIN = re.compile(
    rf"(?:^|[.!\n] ?){_LEAD}(?:"
    rf"{_ABOUT}{_IS} (?:wrong(?! to )|incorrect|false{_END}|inaccurate|not {_NOT_SO}|{_TOO}(?! ago))(?!\?)"
    rf"|(?:{_TOO}|(?:did ?n[o']?t|does ?n[o']?t) work|not working){_END}"
    rf"|(?:i'?m |i )?(?:still )?(?:get(?:ting)? )?(?:the )?same error(?: again| as before)?{_END}"
    r"|actually,? (?:it'?s|it is|it was) [^.?!]{1,60}, not "
    rf"|{_ABOUT} (?:is|was|are)n'?t {_NOT_SO}"
    r"|(?:that|it|your \w+) (?:still )?(?:did ?n[o']?t|does ?n[o']?t) (?:work|help|fix|answer)"
    r"|(?:it'?s |it is |it |that'?s |this is |this )?still "
    r"(?:wrong|broken|fail(?:s|ing)|not working|does ?n[o']?t work)"
    r"|(?:wrong|incorrect)(?: (?!password|username|credentials)\w+)?(?:[.!,:;]|$)"
    r"|not what (?:i|we) (?:asked|wanted|meant|said)|not quite[.!,]"
    r"|you(?:'re| are) (?:wrong|mistaken)|you got (?:\w+ ){1,3}wrong|you made (?:a mistake|an error|(?:that|it) up)"
    r"|you(?:'ve| have| just| still| completely)* (?:forgot|missed|ignored|misunderstood|misread|broke|left out)"
    r"(?! nothing)"
    r"|you (?:still )?did ?n[o']?t (?:answer|follow|include|do|fix|read|listen|add|mention|use|run|update|remove)\b"
    r"(?! anything wrong)"
    r"|why did you (?:delete|remove|ignore)"
    r"|i (?:already |just )?(?:told|asked) you (?:not|to)(?![^.!?]* and you (?:did|were)(?:[.!,]|$))"
    r"|i (?:did ?n[o']?t|never) (?:ask|tell you)|i (?:asked for|said|meant|wanted) [^.?!]{1,60}, not "
    r"|(?:undo|revert) (?:that|what you)|stop (?:doing|adding|using|changing) (?:that|this)"
    r")"
)
_AFTER_NO = re.compile(
    r"(?:no+|nope)[,.!-]+ ?(?:i (?:said|meant|asked|wanted|told)\b|not (?:that|like)\b|it should\b|(?:try|do it) again"
    r"|(?:please )?(?:use|make it|do not|don'?t(?! worry| bother| think| need))\b|[^.?!]{1,60}(?:, not | instead))"
)
_KOREAN = re.compile(
    r"(?<!제가 )(?<!내가 )(?<!안 )틀렸(?:어|습니다|잖|는데|네|다)|잘못 ?(?:됐|되었)(?:어|습니다|잖|는데|네)"
    r"|잘못 (?:이해|알아들|알고|계산|번역|읽)(?:했|었|하셨|으셨| 있| 계)"
    r"|(?:그게|그건|이게|그거|그런 (?:뜻|말)이) 아[니닙]"
    r"|(?:요청한|원한|원하는|원하던|말한|물어본) ?(?:게|건|것이|것은|거) (?:\S+ )?아[니닙]"
    r"|(?:라고|달라고|말라고|랬) ?(?:했|말했)?잖|빠[뜨트](?:렸|리셨)|빼먹(?:었|으셨)"
    r"|(?<![살락]이 )빠졌(?:잖|는데|어|습니다|네)"
    r"|(?:여전히|아직도|그래도) (?:안 ?[돼되됩]|오류|에러|틀)"
)
_KOREAN_AFTER_NO = re.compile(r"아니(?:요|야|오|에요)?[,.! ]+.{0,60}(?:말고|아니라|아니고|다시)")
_NOT_THE_AGENT = re.compile(
    r"\bmy (?:bad|mistake|fault)\b|\bi was wrong\b"
    r"|(?:제가|내가) .{0,12}(?:틀렸|잘못|빠[뜨트]|빼먹)"
)
_QUOTED = re.compile(r'(?s)```.*?(?:```|$)|"[^"]*"|“[^”]*”|(?m:^>[^\n]*)')
_HANDS_OVER = re.compile(
    r"(?s)^((?:translate|summari[sz]e|proofread|rewrite|reply to|classify|번역|요약)[^:\n]*)[:\n].*"
)
_QUESTION = re.compile(r"(?:뭐가|무엇이|어디가|왜) \S*(?:틀렸|잘못|빠졌)|(?:틀렸|됐|되었|빠졌)\S*\?")
_OFFER = re.compile(r"(?i)anything else|(?:does|did) (?:that|this) help|더 (?:필요|궁금|도와)")


def is_correction(message: str, reply: str) -> bool:
    """Only its opening is read, as what comes later is mostly pasted material."""
    said = _QUOTED.sub("…", message[: OPENING_CHARS * 4]).strip()[:OPENING_CHARS].lower().replace("’", "'")
    said = _HANDS_OVER.sub(r"\1", said.replace("*", ""))
    if _NOT_THE_AGENT.search(said):
        return False
    if _PLAIN.search(said) or (_KOREAN.search(said) and not _QUESTION.search(said)):
        return True
    ending = reply.rstrip()[-200:].rpartition("\n\n")[2]
    was_asked = ("?" in ending or "？" in ending) and not _OFFER.search(ending)
    return not was_asked and bool(_AFTER_NO.match(said) or _KOREAN_AFTER_NO.match(said))
