"""First-run set-up: the programs, a server and a model."""
