"""Running commands confined by the policy."""
