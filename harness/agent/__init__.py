"""The loop, the prompt and the context window. Emits events, prints nothing."""
