"""The tools, one a file. Only the gate runs them."""
