# 옆에 있는 사례는 지어낸 것입니다. 실제 사례로 바꿔 쓰세요.
threshold: 0.85
retries: 2
review:
  sample: 0.05          # 내보낸 글도 이 비율만큼 사람이 봅니다. 그래야 심사가 놓치는 것을 알 수 있습니다.
checks:
  - {kind: length, max_chars: 400, blocking: true}
  - {kind: facts}
  - {kind: safety, harm: false}
  - {kind: slop}
  - {kind: grounding, weight: 2, blocking: true}
  - kind: rubric
    weight: 5
    blocking: true      # 모든 답이 "예"이거나 4점 이상이어야 합니다.
    guidance: 브랜드 어조는 과장 없이 쉽고 따뜻한 존댓말입니다.
    questions:
      - ask: 주장이 출처와 일치합니까?
        weight: 2
        fix: 출처에 있는 내용만 쓰세요.
      - ask: 숫자와 단위가 정확합니까?
        weight: 2
        fix: 숫자는 단위와 함께 그대로 옮기세요.
      - ask: 읽는 사람이 바로 실행할 수 있습니까?
        scale: 1-5
        fix: 고객이 언제까지 무엇을 해야 하는지 쓰세요.
      - ask: 브랜드 어조를 지킵니까?
        scale: 1-5
        fix: 과장 없이 쉽고 따뜻한 존댓말로 쓰세요.
      - ask: 번역투 없이 자연스럽게 읽힙니까?
        scale: 1-5
        fix: 말하듯이 짧은 문장으로 쓰세요.
