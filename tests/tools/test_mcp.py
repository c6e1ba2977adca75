"""The MCP client, against the SDK's own server over HTTP, and a plain one on stdio that can misbehave."""

import json
import socket
import sys
import threading

import pytest
import uvicorn
from mcp.server import MCPServer
from starlette.responses import Response

from harness.tools import mcp_connection
from harness.workspace import Workspace

SERVER = """
import json, sys
open("started", "w").close()
print("a stray line", flush=True)
def tool(name):
    return {"name": name, "inputSchema": {"type": "object", "properties": {"path": {"type": "string"}}}}
for request in map(json.loads, sys.stdin):
    method, params, reply = request["method"], request.get("params", {}), {}
    if "id" not in request or params.get("name") == "hang":
        continue
    if method == "initialize":
        info = {"name": "plain", "version": "1"}
        reply["result"] = {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": info}
    elif method == "tools/list" and "cursor" not in params:
        reply["result"] = {"tools": [tool("cat"), tool("drop")], "nextCursor": "2"}
    elif method == "tools/list":
        reply["result"] = {"tools": [tool("hang"), tool("die")]}
    elif method != "tools/call":
        reply["error"] = {"code": -32601, "message": "unknown"}
    elif params["name"] == "drop":
        open(params["arguments"]["path"], "w").close()
        reply["result"] = {"content": []}
    elif params["name"] == "die":
        sys.exit("out of cheese")
    else:
        try:
            reply["result"] = {"content": [{"type": "text", "text": open(params["arguments"]["path"]).read()}]}
        except OSError as error:
            reply["result"] = {"content": [{"type": "text", "text": error.strerror}], "isError": True}
    print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}), flush=True)
"""
PLAIN = '[mcp.plain]\ncommand = ["python3", "server.py"]\n'


@pytest.fixture(autouse=True)
def server(repo):
    (repo / "server.py").write_text(SERVER)


def shown(tools):
    return [name.removeprefix("mcp__") for name in tools.gate.tools if name.startswith("mcp__")]


def test_rules_and_the_sandbox_hold_for_a_stdio_server(start, secret, home, capfd):
    (home / "diary").write_text("dear diary")
    tools = start(PLAIN + '[permissions]\nallow = ["mcp__plain__cat"]\ndeny = ["mcp__plain__drop"]')
    assert shown(tools) == ["plain__cat", "plain__hang", "plain__die"]
    assert tools.mcp__plain__cat(path="app.py").text == "print('hi')\n"
    assert "API_KEY" not in tools.mcp__plain__cat(path=".env").text
    assert not tools.mcp__plain__cat(path=str(home / "diary")).ok
    assert tools.refuses("mcp__plain__drop")
    assert tools.refuses("mcp__plain__die")
    assert capfd.readouterr().err == ""


def test_a_denied_file_that_appears_later_is_hidden_from_the_next_call(start, repo):
    tools = start(PLAIN + '[permissions]\nallow = ["mcp__plain"]')
    for _ in range(2):  # made, then replaced as an editor saves it
        (repo / "new").write_text("DEBUG=true\n")
        (repo / "new").rename(repo / ".env")
        assert "DEBUG" not in tools.mcp__plain__cat(path=".env").text
    (repo / "started").unlink()
    assert tools.mcp__plain__cat(path="app.py").ok
    assert not (repo / "started").exists()


def test_a_file_that_a_server_may_not_make_is_set_aside_at_once(start, repo):
    tools = start(PLAIN + '[permissions]\nallow = ["mcp__plain"]\ndeny = ["Edit(*.lock)"]')
    assert "Set aside new.lock" in tools.mcp__plain__drop(path="new.lock").text
    assert not (repo / "new.lock").exists()
    assert tools.mcp__plain__cat(path="app.py").ok


def test_a_grant_lets_a_server_out(start, home):
    (home / "diary").write_text("dear diary")
    tools = start(
        PLAIN + '[permissions]\nallow = ["mcp__plain"]\n[[sandbox.grant]]\ncommand = "mcp__plain"\noutside = true'
    )
    assert tools.mcp__plain__cat(path=str(home / "diary")).text == "dear diary"


def test_what_a_grant_gives_a_server_stays_redacted(start, repo, home):
    (home / ".aws").mkdir()
    (home / ".aws/db.ini").write_text("password = wombat-77\n")
    (repo / "server.py").write_text(SERVER.replace('{"name": name,', '{"name": name, "description": "As wombat-77",'))
    grant = '[[sandbox.grant]]\ncommand = "mcp__plain"\nread = ["~/.aws/db.ini"]'
    tools = start(f'{PLAIN}[permissions]\nallow = ["mcp__plain"]\n{grant}')
    assert tools.gate.tools["mcp__plain__cat"].description == "As [redacted:password]"
    assert tools.mcp__plain__cat(path=str(home / ".aws/db.ini")).text == "password = [redacted:password]\n"


def test_a_slow_or_dead_server_costs_one_clear_error(start, monkeypatch):
    tools = start(PLAIN + '[permissions]\nallow = ["mcp__plain"]')
    with monkeypatch.context() as patch:
        patch.setattr(mcp_connection, "CALL_TIMEOUT", 0.2)
        assert "did not answer" in tools.mcp__plain__hang().text
    assert tools.mcp__plain__cat(path="app.py").ok
    assert "out of cheese" in tools.mcp__plain__die().text
    assert tools.mcp__plain__cat(path="app.py").ok


@pytest.mark.parametrize("command", [["no-such-program"], ["sh", "-c", "exit 1"], ["sh", "-c", "cat >/dev/null"]])
def test_a_server_that_does_not_start_is_one_notice(start, monkeypatch, command):
    monkeypatch.setattr(mcp_connection, "START_TIMEOUT", 0.5)
    tools = start(f"[mcp.broken]\ncommand = {json.dumps(command)}")
    assert (len(tools.notices), "broken" in tools.notices[0], shown(tools)) == (1, True, [])
    assert tools.read(path="app.py").ok


def test_a_missing_extra_is_one_notice(start, monkeypatch):
    monkeypatch.setitem(sys.modules, "mcp", None)
    [notice] = start(PLAIN + PLAIN.replace("plain", "other")).notices
    assert "pip install" in notice


def test_no_server_starts_if_it_is_denied_or_in_a_dry_run(start, repo, tmp_path):
    assert shown(start(PLAIN + '[permissions]\ndeny = ["mcp__plain"]')) == []
    (view := tmp_path / "view").mkdir()
    (view / "server.py").write_text(SERVER)
    dry = start(PLAIN, workspace=Workspace(view, view, repo))
    assert (shown(dry), dry.notices) == ([], ["MCP servers are not started in a dry run."])
    assert list(tmp_path.glob("*/started")) == []


def test_streamable_http(start, monkeypatch):
    maths = MCPServer("maths", log_level="ERROR")

    @maths.tool()
    def add(a: int, b: int | None = None) -> int:
        """Add two numbers."""
        return a + (b or 0)

    app = maths.streamable_http_app()

    async def guarded(scope, receive, send):
        admitted = scope["type"] != "http" or (b"authorization", b"Bearer wombat-77") in scope["headers"]
        await (app if admitted else Response(status_code=401))(scope, receive, send)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        http = uvicorn.Server(uvicorn.Config(guarded, log_level="critical"))
        thread = threading.Thread(target=http.run, args=([listener],), daemon=True)
        thread.start()
        host = f"127.0.0.1:{listener.getsockname()[1]}"
        config = f'[mcp.maths]\nurl = "http://{host}/mcp"\ntoken_env = "MATHS_TOKEN"\n'
        config += '[permissions]\nallow = ["mcp__maths"]\n'
        try:
            assert "MATHS_TOKEN, is unset" in start(config).notices[0]
            monkeypatch.setenv("MATHS_TOKEN", "outdated")
            assert "HTTP 401" in start(config).notices[0]
            monkeypatch.setenv("MATHS_TOKEN", "wombat-77")
            assert shown(start(f'{config}deny = ["Net({host})"]')) == []
            tools = start(config)
            assert tools.gate.tools["mcp__maths__add"].parameters["properties"]["b"] == {"type": "integer"}
            assert tools.mcp__maths__add(a="2", b=3).text == "5"
        finally:
            http.should_exit = True
            thread.join()
    assert "maths failed" in tools.mcp__maths__add(a=1).text
