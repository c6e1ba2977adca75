"""Failures that reach the user as one line: the cause, then the cure."""

NO_OTHER_ROUTE = "Do not try another route."  # ends every refusal that a model reads


class HarnessError(Exception):
    exit_code = 1


class UsageError(HarnessError):
    exit_code = 2


class ConfigError(UsageError):
    """A fault in a config file. The message starts with `file:line:`."""


class ToolError(HarnessError):
    """A call failed. The message goes to the model, so it says what to do next."""
