"""Blanking secret values from whatever goes to the model, the screen or the log."""

from harness.redact.redactor import Redactor
from harness.redact.values import is_secret_variable

__all__ = ["Redactor", "is_secret_variable"]
