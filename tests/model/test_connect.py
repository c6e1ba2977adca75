import socket
from dataclasses import replace

import pytest

from harness.config.schema import ModelSettings
from harness.errors import UsageError
from harness.model import installed, ollama
from harness.model.address import server_url
from harness.model.connect import connect
from harness.model.errors import ServerDown
from harness.model.server import Server

GIB = 1 << 30


@pytest.mark.parametrize(
    ("host", "url"),
    [
        (None, "http://127.0.0.1:11434"),
        ("box", "http://box:11434"),
        (":9", "http://127.0.0.1:9"),
        ("0.0.0.0", "http://127.0.0.1:11434"),
        ("::1", "http://[::1]:11434"),
        ("[::1]:7", "http://[::1]:7"),
        (' "Box:80" ', "http://box:80"),
        ("HTTPS://box/ollama/", "https://box/ollama"),
        ("http://box:8000/v1/", "http://box:8000"),
    ],
)
def test_addresses(host, url):
    assert server_url(ModelSettings(host=host)) == url


@pytest.mark.parametrize("host", ["ftp://box", "box:port", "two words", "http://[::1", "box:99999", "http://u:p@box"])
def test_a_bad_address_is_a_usage_error(host):
    with pytest.raises(UsageError):
        server_url(ModelSettings(host=host))


def test_a_server_that_is_down():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        with pytest.raises(ServerDown, match="harness setup"):
            connect(ModelSettings(name="m", host=f"127.0.0.1:{unused.getsockname()[1]}"))


@pytest.mark.parametrize("name", ["gpt-oss:120b-cloud", "glm:cloud", "GLM:Cloud "])
@pytest.mark.parametrize("api", ["ollama", "openai"])
def test_a_cloud_name_is_refused(model, name, api):
    with pytest.raises(UsageError, match="cloud model"):
        connect(ModelSettings(name=name, host=model.url, api=api))


def test_an_alias_of_a_cloud_model_is_refused_unless_permitted(model):
    model.show["remote_host"] = "https://example.com"
    settings = ModelSettings(name="m", host=model.url)
    with pytest.raises(UsageError, match="allow_cloud"):
        connect(settings)
    assert installed.best_installed(settings) is None
    assert connect(replace(settings, allow_cloud=True)).name == "m"


@pytest.mark.parametrize(
    ("memory", "longest", "configured", "window"),
    [
        (4, 131072, None, 8192),
        (16, 131072, None, 16384),
        (64, 131072, None, 32768),
        (64, 2048, None, 2048),
        (4, 131072, 50000, 50000),
        (64, 8192, 50000, 8192),
    ],
)
def test_the_window_suits_model_and_memory(model, monkeypatch, memory, longest, configured, window):
    monkeypatch.setattr(ollama, "memory_bytes", lambda: memory * GIB)
    model.show["model_info"]["llama.context_length"] = longest
    assert connect(ModelSettings(name="m", host=model.url, context=configured)).window == window


@pytest.mark.parametrize(
    ("capabilities", "parameters", "setting", "native"),
    [
        (["completion", "tools"], 8e9, "auto", True),
        (["completion"], 8e9, "auto", False),
        (["completion", "tools"], 1.7e9, "auto", False),
        (["completion", "tools"], 1.7e9, "native", True),
        (["completion", "tools"], 8e9, "text", False),
    ],
)
def test_the_protocol_follows_capability_and_size(model, capabilities, parameters, setting, native):
    model.show["capabilities"] = capabilities
    model.show["model_info"]["general.parameter_count"] = int(parameters)
    assert connect(ModelSettings(name="m", host=model.url, protocol=setting)).native is native


def test_the_best_model_calls_tools_and_fits(monkeypatch):
    def entry(name, size, *capabilities):
        return {"name": name, "size": size * GIB, "capabilities": list(capabilities)}

    models = [
        entry("tiny", 1, "completion", "tools"),
        entry("good", 5, "completion", "tools"),
        entry("mute", 9, "completion"),
        entry("huge", 60, "completion", "tools"),
        entry("embed", 10, "embedding"),
        entry("big:cloud", 6, "completion", "tools"),
    ]
    monkeypatch.setattr(installed, "memory_bytes", lambda: 16 * GIB)
    monkeypatch.setattr(Server, "look_up", lambda self, path: {"models": models})
    assert installed.best_installed(ModelSettings()) == "good"
    del models[:2]
    assert installed.best_installed(ModelSettings()) == "mute"
