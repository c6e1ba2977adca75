"""Sessions, audit trail, memory and checkpoints."""
