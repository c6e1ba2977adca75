"""Against a server written from the documentation of the chat completions API."""

import json

import pytest

from tests.scripted import _Handler


class OpenAIHandler(_Handler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
        if self.headers["Authorization"] != "Bearer sesame":
            return self.send(401, {"error": {"message": "Invalid API Key"}})
        if self.path == "/v1/models":
            return self.send(200, {"data": [{"id": "m", "max_model_len": 20000}]})
        if self.path != "/v1/chat/completions":
            return self.send(404, {"detail": "Not Found"})
        self.server.requests.append(body)
        reply = self.server.replies.pop(0)
        if callable(reply):
            return reply(self)
        *deltas, finish = reply
        events = [{"choices": [{"delta": delta}]} for delta in deltas]
        events += [{"choices": [{"finish_reason": finish}]}, {"choices": [], "usage": {"prompt_tokens": 9}}]
        text = ": keep-alive\n\n" + "".join(f"data: {data}\r\n\r\n" for data in [*map(json.dumps, events), "[DONE]"])
        return self.wfile.write(f"HTTP/1.1 200 -\r\nContent-Length: {len(text)}\r\n\r\n{text}".encode())

    do_GET = do_POST


@pytest.fixture(autouse=True)
def openai_server(model, monkeypatch):
    model.RequestHandlerClass = OpenAIHandler
    monkeypatch.setenv("OPENAI_API_KEY", "sesame")


def fragment(index, **function):
    return {"tool_calls": [{"index": index, "function": function}]}


FINE = ({"reasoning_content": "Hm."}, {"content": "fi"}, {"content": "ne"}, "stop")


def test_fragments_become_calls_and_results_go_back_by_id(start, model, repo):
    writing = fragment(0, name="write", arguments='{"path": "a'), fragment(0, arguments='.txt", "content": "x"}')
    model.script((*writing, fragment(1, name="glob"), "tool_calls"), FINE)
    session = start(api="openai", name=None, host=f"{model.url}/v1")
    assert (session.run("go").answer, session.model.window) == ("fine", 20000)
    assert (repo / "a.txt").read_text() == "x"
    *_, asked, first, second = model.requests[1]["messages"]
    assert json.loads(asked["tool_calls"][0]["function"]["arguments"]) == {"path": "a.txt", "content": "x"}
    assert [call["id"] for call in asked["tool_calls"]] == [first["tool_call_id"], second["tool_call_id"]]
    assert first.keys() == {"role", "content", "tool_call_id"}


@pytest.mark.parametrize("finish", ["length", "tool_calls", None])
def test_cut_arguments_write_nothing(start, model, repo, finish):
    model.script((fragment(0, name="write", arguments='{"path": "a.txt", "content": "ha'), finish), FINE)
    assert start(api="openai").run("go").answer == "fine"
    assert not (repo / "a.txt").exists()
    assert [message["role"] for message in model.requests[1]["messages"]] == ["system", "user"]


def test_a_server_without_a_tool_parser_gets_the_text_protocol(start, model):
    complaint = {"error": {"message": '"auto" tool choice requires --enable-auto-tool-choice to be set'}}
    model.script(lambda handler: handler.send(400, complaint), FINE)
    assert start(api="openai").run("go").answer == "fine"
    assert model.requests[1]["response_format"]["type"] == "json_schema"


def test_a_missing_key_names_its_variable(cli, repo, model, monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY")
    done = cli("run", "--api", "openai", *model.flags, "go")
    assert done.returncode == 1
    assert "OPENAI_API_KEY" in done.stderr
