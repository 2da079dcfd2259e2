threshold: 1
retries: 2
checks:
  - kind: exact_match   # needs `expected`, so it scores the cases and the gate leaves it out
    weight: 3
  - kind: regex         # in production, the gate can at least hold what is no label
    name: is_label
    mode: full
    pattern: "card_payment_fee_charged|card_payment_not_recognised|cash_withdrawal_charge|\
      cash_withdrawal_not_recognised|declined_card_payment|declined_cash_withdrawal|refund_not_showing_up|\
      request_refund|transaction_charged_twice|transfer_fee_charged"
    fix: >-
      Reply with exactly one of these labels: card_payment_fee_charged, card_payment_not_recognised,
      cash_withdrawal_charge, cash_withdrawal_not_recognised, declined_card_payment, declined_cash_withdrawal,
      refund_not_showing_up, request_refund, transaction_charged_twice, transfer_fee_charged.
