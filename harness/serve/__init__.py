"""Front ends other than the terminal."""
