"""Rules, and the decisions they lead to."""
