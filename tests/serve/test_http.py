"""`harness serve`, with the `openai` package as its client."""

import json
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection

import httpx
import openai
import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from harness.events import Text
from harness.serve.chats import Turn
from harness.serve.narration import Narrator, code
from harness.serve.side_requests import side_answer
from tests.conftest import HARNESS
from tests.scripted import call

TITLE = """### Task:
Give the chat a title.
### Output:
JSON format: { "title": "..." }
### Chat History:
<chat_history>
USER: Delete the build directory
ASSISTANT: Done.
</chat_history>"""


@pytest.fixture
def serve(repo, model, monkeypatch):
    monkeypatch.delenv("HARNESS_API_KEY", raising=False)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    servers = []

    def start(*flags, key=None):
        if key:
            monkeypatch.setenv("HARNESS_API_KEY", key)
        argv = [HARNESS, "serve", "--port", "0", *model.flags, *flags]
        servers.append(server := subprocess.Popen(argv, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True))
        url = server.stdout.readline().split()[-1]
        return openai.OpenAI(base_url=url, api_key=key or server.stdout.readline().split()[-1])

    yield start
    for server in servers:
        server.terminate()
        output, errors = server.communicate()
        assert (server.returncode, output) == (0, "") and "Traceback" not in errors, errors


def messages(*texts):
    return [{"role": ("user", "assistant")[n % 2], "content": text} for n, text in enumerate(texts)]


def chat(client, *texts, **options):
    reply = client.chat.completions.create(model="harness", messages=messages(*texts), **options)
    if options.get("stream"):
        return "".join(chunk.choices[0].delta.content or "" for chunk in reply if chunk.choices)
    return reply.choices[0].message.content


def test_a_stream_shows_progress_and_what_really_changed(serve, model, repo):
    client = serve("--mode", "accept-edits")
    assert [each.id for each in client.models.list()] == ["harness"]
    model.script(call("write", path="a.txt", content="é\n"), call("bash", command="make"), "All done.")
    text = chat(client, "go", stream=True, stream_options={"include_usage": True})
    assert (repo / "a.txt").read_text() == "é\n"
    assert text.index("write a.txt") < text.index("--approver") < text.index("All done.")
    assert text.endswith("All done.\n\nChanged: `a.txt`\n\nRefused: `bash make`")


def test_asks_go_to_the_approver_and_secrets_stay_in(serve, model, repo):
    client = serve("--approver", "true")
    (repo / "key.txt").write_text(client.api_key)
    model.script(call("bash", command="cat key.txt; env; touch made"), call("read", path=".env"), "Done.")
    assert chat(client, "go") == "Done.\n\nChanged: `made`\n\nRefused: `read .env`"
    assert client.api_key not in json.dumps(model.requests)


def test_every_request_needs_the_key_and_a_local_name(serve, model):
    url = f"{serve(key='k' * 20).base_url}chat/completions"
    assert url.startswith("http://127.0.0.1:")
    good = {"Authorization": "Bearer " + "k" * 20}

    def status(headers, content=None):
        return httpx.post(url, headers=headers, content=content or json.dumps({"messages": messages("go")})).status_code

    keyless = [{}, {"Authorization": "Bearer k"}, {"Authorization": b"Bearer \xff"}]
    assert [status(each) for each in keyless] == [401] * 3
    foreign = [{"Host": "evil.example"}, {"Origin": "https://evil.example"}, {"Origin": "null"}, {"Host": "["}]
    assert [status(good | each) for each in foreign] == [403] * 4
    image = [{"type": "text", "text": "look"}, {"type": "image_url", "image_url": {"url": "data:,"}}]
    bodies = [[], {}, {"messages": [1]}, *({"messages": each} for each in map(messages, [" ", 5, None, [1], image]))]
    assert {status(good, body) for body in ["{", b"\xff", "[" * 10**5, *map(json.dumps, bodies)]} == {400}
    assert status(good, b" " * 33 * 2**20) == 413
    assert model.requests == []
    assert status(good | {"Host": "host.docker.internal:8765"}) == 200


def test_a_chat_goes_on_in_its_own_session(serve, model):
    client = serve()
    model.script(call("read", path="app.py"), "It greets.", "Other.", "Yes.", "Again.")
    first = chat(client, "What does app.py do?", stream=True)
    chat(client, "Another chat")
    assert "app.py do" not in json.dumps(model.requests[-1])
    chat(client, "What does app.py do?", first + "\n", "Sure?")
    assert "print('hi')" in model.tool_results[-1] and "Another chat" not in json.dumps(model.requests[-1])
    chat(client, "What does app.py do?", first, "Edited question")
    sent = json.dumps(model.requests[-1])
    assert "It greets." in sent and "Sure?" not in sent


def test_tasks_take_turns_and_side_requests_do_not_wait(serve, model):
    client, arrived, release = serve(), threading.Event(), threading.Event()

    def echo(handler):
        arrived.set()
        release.wait()
        handler.reply(handler.body["messages"][-1]["content"][-6:])

    model.script(*[echo] * 4)
    with ThreadPoolExecutor() as pool:
        replies = [pool.submit(chat, client, f"task {n}", stream=bool(n % 2)) for n in range(4)]
        arrived.wait()
        try:
            assert json.loads(chat(client, TITLE)) == {"title": "Delete the build directory"}
            assert "title" in chat(client, "A title, please", stream=True, extra_headers={"X-OpenWebUI-Task": "title"})
            assert len(model.requests) == 1
        finally:
            release.set()
        assert [reply.result() for reply in replies] == [f"task {n}" for n in range(4)]


@pytest.mark.parametrize("stream", [True, False])
def test_a_client_that_leaves_stops_its_task(serve, model, repo, stream):
    client, arrived, hung_up = serve("--mode", "accept-edits", key="k" * 20), threading.Event(), threading.Event()

    def stall(handler):
        arrived.set()
        handler.rfile.read()
        hung_up.set()

    model.script(stall, "Still here.")
    body = json.dumps({"messages": messages("go"), "stream": stream})
    connection = HTTPConnection("127.0.0.1", client.base_url.port)
    connection.request("POST", "/v1/chat/completions", body, {"Authorization": "Bearer " + "k" * 20})
    arrived.wait()
    connection.close()
    hung_up.wait()
    assert chat(client, "next") == "Still here."


@pytest.mark.parametrize("stream", [True, False])
def test_a_models_fault_is_an_error_that_the_client_does_not_retry(serve, model, stream):
    client = serve()
    model.script(lambda handler: handler.send(400, {"error": "out of order"}))
    with pytest.raises(openai.APIError, match="out of order"):
        chat(client, "go", stream=stream)
    assert len(model.requests) == 1


def test_a_busy_port_is_a_usage_error(repo, model, cli):
    done = cli("serve", "--port", model.server_port, *model.flags)
    assert done.returncode == 2 and "--port" in done.stderr


@pytest.mark.parametrize(
    ("system", "prompt", "answer"),
    [
        ("", '### Task:\nTags, as {"tags": []}.\n<chat_history>\nUSER: "text"', '{"tags": []}'),
        ("", '### Task:\nYou are an autocompletion system. Give {"text": ""}', '{"text": ""}'),
        ("", "Create a concise, 3-5 word title for this prompt: delete it", '{"title": "Coding task"}'),
        ("", "### Task:\nGenerate 1-3 broad tags for the chat.", '{"tags": []}'),
        ("Available Tools: []", "Query: delete the build", '{"tool_calls": []}'),
        ("", "### Task:\nGenerate a title page for the docs.", None),
        ("", "### Task:\nRespond to the user query from this: <chat_history>", None),
        ("", "Why does <chat_history> appear in the prompt?", None),
    ],
)
def test_only_an_interfaces_own_requests_skip_the_agent(system, prompt, answer):
    assert side_answer([Turn("system", system), Turn("user", prompt)], marked=False) == answer


@given(st.text("`![]()<>*\n\\a ", min_size=1).filter(str.strip))
def test_a_command_cannot_leave_its_code_span(text):
    assert [token.type for token in MarkdownIt().parseInline(code(text))[0].children] == ["code_inline"]


@given(st.lists(st.sampled_from(["!", "[", "![", "a](http://x.example/)", "\n", ""])))
def test_no_way_of_cutting_a_reply_lets_an_image_through(pieces):
    narrator = Narrator()
    assert "<img" not in MarkdownIt().render("".join(narrator.tell(Text(piece)) for piece in pieces))
