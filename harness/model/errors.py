"""The ways in which a model server fails, sorted by what can be done about it."""

from harness.errors import HarnessError


class ServerDown(HarnessError):
    """Nothing answers at the address."""


class ModelMissing(HarnessError):
    """The server does not have the model, or has none."""


class Transient(HarnessError):
    """The same request may well work in a moment."""


class Overflow(HarnessError):
    """The request does not fit the context window."""


class MalformedCall(HarnessError):
    """The server could not parse a tool call that the model wrote."""


class ToolsUnsupported(HarnessError):
    """The server takes no native tools for this model."""


class OutOfMemory(HarnessError):
    """The model does not load with a window of this size."""


class OutOfTime(HarnessError):
    """The task's deadline passed during a reply."""
