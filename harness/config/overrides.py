"""The top layer: what flags and the environment say for one command."""

import os
from dataclasses import replace
from typing import Any

from harness.config.schema import Config
from harness.effects import Mode


def overridden(
    config: Config,
    *,
    mode: Mode | None = None,
    model: str | None = None,
    host: str | None = None,
    api: str | None = None,
    no_sandbox: bool = False,
    max_steps: int | None = None,
    max_time: float | None = None,
) -> Config:
    if not host and (api or config.model.api) == "ollama":
        host = os.environ.get("OLLAMA_HOST", "").strip() or None
    return replace(
        config,
        model=replace(config.model, **_given(name=model, host=host, api=api and str(api))),
        agent=replace(config.agent, **_given(mode=mode, max_steps=max_steps, max_time=max_time)),
        sandbox=replace(config.sandbox, enabled=config.sandbox.enabled and not no_sandbox),
    )


def _given(**values: Any) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}
