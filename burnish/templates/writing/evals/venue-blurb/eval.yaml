threshold: 0.85             # the weighted mean of the checks ships at or above this
retries: 2
prepare: prepare.py:facts   # so that a request in production needs nothing but its input
checks:
  - kind: covers
    field: facts
    weight: 2
  - kind: banned_phrases
    phrases: [charming, nestled, cozy, delightful, vibrant, perfect, unique, hidden gem, in the heart of, must-visit]
    fix: State the facts plainly, with no praise and nothing invented.
  - kind: length
    max_words: 40
