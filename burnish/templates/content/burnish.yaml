models:
  # A rubric needs a capable judge, which defaults to the writer. Put its key in OPENAI_API_KEY, or name another model.
  writer: {model: openai/gpt-4.1-mini, max_tokens: 600}
