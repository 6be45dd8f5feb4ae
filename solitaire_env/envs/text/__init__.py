"""The text interface for language models: the prompt, the reply parser, their spaces and the wrapper."""
