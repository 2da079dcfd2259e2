models:
  # The judge and the reflector default to the writer.
  # For a hosted model: {model: openai/gpt-4.1-mini}, with its key in the environment.
  writer: {model: local/HuggingFaceTB/SmolLM2-360M-Instruct, temperature: 0, max_tokens: 120}
