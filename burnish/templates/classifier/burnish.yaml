models:
  # The judge and the reflector default to the writer. This model is a 3.4 GB download; smaller ones cannot classify.
  # For a hosted model: {model: openai/gpt-4.1-mini}, with its key in the environment.
  writer: {model: local/HuggingFaceTB/SmolLM2-1.7B-Instruct, quantization: Q4_0, temperature: 0, max_tokens: 24}
