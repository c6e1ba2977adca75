"""The parts of `harness run` that need no terminal."""
