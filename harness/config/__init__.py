"""agent.toml: its schema, layers and trust."""
