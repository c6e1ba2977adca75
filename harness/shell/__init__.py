"""Bash text to effects. Knows nothing of rules."""
