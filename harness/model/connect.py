"""From settings to a model that is ready to chat."""

from harness.config.schema import ModelSettings
from harness.model.base import Model
from harness.model.cloud import refuse_cloud
from harness.model.errors import ModelMissing
from harness.model.installed import best_installed
from harness.model.ollama import OllamaModel
from harness.model.openai import OpenAIModel
from harness.model.server import Server


def connect(settings: ModelSettings) -> Model:
    """Raises ServerDown or ModelMissing, and refuses a cloud model. Nothing of the user's is sent."""
    server = Server(settings)
    with server.expecting_its_api():
        name = (settings.name or "").strip() or best_installed(settings)
        if not name:
            raise ModelMissing(f"The server at {server.url} has no local chat model. Run `harness setup`.")
        refuse_cloud(settings, server.url, name)
        return (OpenAIModel if settings.api == "openai" else OllamaModel)(server, settings, name)
