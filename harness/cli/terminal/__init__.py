"""What `harness run` shows and asks on a terminal."""
