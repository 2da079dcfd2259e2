# The cases beside this file are made up. Replace them with your own.
threshold: 0.85
retries: 2
review:
  sample: 0.05          # a person also sees this share of what ships, which shows what the judge misses
checks:
  - {kind: length, max_words: 120, blocking: true}
  - {kind: facts}
  - {kind: safety, harm: false}
  - {kind: slop}
  - {kind: grounding, weight: 2, blocking: true}
  - kind: rubric
    weight: 5
    blocking: true      # every answer must be yes, or at least 4
    guidance: The brand's tone is plain, warm and direct, with no hype.
    questions:
      - ask: Do the claims match the sources?
        weight: 2
        fix: Claim only what the sources say.
      - ask: Are the numbers and units right?
        weight: 2
        fix: Copy each number with its unit exactly.
      - ask: Can the reader act on it at once?
        scale: 1-5
        fix: Say what the reader should do, and by when.
      - ask: Does it keep to the brand's tone?
        scale: 1-5
        fix: Be plain, warm and direct, with no hype.
      - ask: Does it read as natural prose?
        scale: 1-5
        fix: Write short sentences, as you would say them.
