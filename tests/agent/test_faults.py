import json
import os

import pytest

from tests.scripted import ScriptedModel, call

WRITE = call("write", path="new.txt", content="half")


def fail(status, message):
    return lambda handler: handler.send(status, {"error": message})


def die(handler):
    line = json.dumps({"message": WRITE, "done": False}).encode() + b"\n"
    handler.wfile.write(b"HTTP/1.1 200 -\r\nTransfer-Encoding: chunked\r\n\r\n%x\r\n%s\r\n" % (len(line), line))
    handler.close_connection = True


FAULTS = {
    "busy": fail(503, "server busy, please try again.  maximum pending requests exceeded"),
    "crash": fail(500, "model runner has unexpectedly stopped"),
    "dies": die,
    "hangs up": lambda handler: setattr(handler, "close_connection", True),
    "late error": lambda handler: handler.send(200, {"message": WRITE, "done": False}, {"error": "runner stopped"}),
}
SLIPS = {
    "empty": ("", "empty"),
    "thinking only": ({"thinking": "First I should"}, "empty"),
    "leaked thinking only": ("<think>First I should", "empty"),
    "xml": (fail(200, "XML syntax error on line 3: element <parameter> closed by </function>"), "XML syntax error"),
    "json": (
        fail(500, 'error parsing tool call: raw=\'{"a": "out of memory"}]\', err=invalid character'),
        "could not be read",
    ),
    "cut native": (lambda handler: handler.reply(WRITE, "length"), "cut off"),
    "cut xml": (
        lambda h: h.reply("<function=write>\n<parameter=path> new.txt\n<parameter=content> ha", "length"),
        "cut off",
    ),
    "cut json": ('{"name": "write", "arguments": {"path": "new.txt", "content": "ha', "could not be read"),
    "never done": (lambda handler: handler.send(200, {"message": WRITE, "done": False}), "cut off"),
}


@pytest.mark.parametrize("fault", FAULTS.values(), ids=FAULTS)
def test_a_server_fault_is_retried_a_few_times(start, model, repo, fault):
    model.script(fault, "fine", *[fault] * 20)
    session = start()
    assert session.run("go").answer == "fine"
    assert model.requests[0] == model.requests[1]
    end = session.run("again")
    assert (end.status, len(model.requests)) == ("error", 6)
    assert model.url in end.error and "\n" not in end.error
    assert not (repo / "new.txt").exists()


@pytest.mark.parametrize(("slip", "told"), SLIPS.values(), ids=SLIPS)
def test_a_slip_is_explained_to_the_model_a_few_times(start, model, repo, slip, told):
    model.script(slip, "fine", *[slip] * 20)
    session = start()
    assert session.run("go").answer == "fine"
    assert told in model.requests[1]["messages"][-1]["content"]
    assert [request.get("think") for request in model.requests] == [None, False]
    assert (session.run("again").status, len(model.requests)) == ("error", 6)
    assert not (repo / "new.txt").exists()


@pytest.mark.parametrize(
    ("fault", "cure"),
    [
        (fail(404, "model 'm' not found"), "harness setup"),
        (fail(400, '"m" does not support thinking'), "model.think"),
        (fail(401, "unauthorized"), "API_KEY"),
        (lambda handler: handler.send(200, "<html>"), "--api"),
        (lambda handler: handler.send(200, {"message": "words"}), "--api"),
    ],
)
def test_a_lasting_fault_is_not_retried(start, model, fault, cure):
    model.script(fault)
    assert cure in start().run("go").error
    assert len(model.requests) == 1


def test_a_server_without_tools_gets_the_text_protocol(start, model):
    model.script(fail(400, "m does not support tools"), "fine")
    assert start().run("go").answer == "fine"
    assert ["tools" in request for request in model.requests] == [True, False]


def test_a_window_that_does_not_fit_in_memory_is_halved(start, model):
    model.show["parameters"] = "num_ctx   32768"
    model.script(fail(500, "model requires more system memory (9 GiB) than is available (7 GiB)"), "fine")
    assert start().run("go").answer == "fine"
    assert [request["options"]["num_ctx"] for request in model.requests] == [32768, 16384]


def test_proxy_variables_capture_nothing(cli, repo, model):
    proxy = ScriptedModel()
    names = ["HTTP_PROXY", "http_proxy", "ALL_PROXY", "all_proxy"]
    env = {**os.environ, **dict.fromkeys(names, proxy.url), "NO_PROXY": "", "no_proxy": ""}
    done = cli("run", *model.script("direct").flags, "go", env=env)
    proxy.shutdown()
    proxy.server_close()
    assert (done.returncode, done.stdout.strip()) == (0, "direct")
