"""`harness mcp`, with the official SDK as its client."""

import asyncio
import os
import subprocess
import uuid
from contextlib import asynccontextmanager
from pathlib import Path

import mcp
import pytest
from mcp_types import ElicitResult

from tests.conftest import HARNESS

BOTH_PROTOCOLS = pytest.mark.parametrize("protocol", ["auto", "legacy"])


@asynccontextmanager
async def connect(*flags, protocol="auto", elicit=None):
    server = mcp.StdioServerParameters(command=HARNESS, args=["mcp", *flags], env=dict(os.environ), cwd=Path.cwd())
    async with mcp.Client(server, mode=protocol, elicitation_callback=elicit) as client:
        yield client


async def use(client, tool, **arguments):
    result = await client.call_tool(tool, arguments)
    return not result.is_error, result.content[0].text


def test_the_six_tools_pass_the_gate_and_are_logged_and_undone(repo, cli):
    (repo / ".env").write_text("TOKEN=hunter2hunter2\n")
    (repo / "copy.txt").write_text("hunter2hunter2\n")
    (repo / "agent.toml").write_text('[agent]\ntools = ["remember"]\n[permissions]\nallow = ["Edit(*.py)"]\n')

    async def session():
        async with connect("--trust") as client:
            listed = {tool.name: tool.annotations.read_only_hint for tool in (await client.list_tools()).tools}
            assert listed == {"read": True, "grep": True, "glob": True, "write": False, "edit": False, "bash": False}
            assert (await use(client, "edit", path="app.py", old="hi", new="héllo"))[0]
            ok, text = await use(client, "bash", command="cat .env")
            assert not ok and "Denied" in text
            ok, text = await use(client, "read", path="copy.txt")
            assert ok and "hunter2" not in text
            ok, text = await use(client, "write", path="new.txt", content="x")
            assert not ok and "approval" in text
            assert not (await use(client, "read"))[0]
            assert not (await use(client, "remember", fact="x"))[0]

    asyncio.run(session())
    assert not (repo / "new.txt").exists()
    listing = cli("log").stdout
    assert "MCP" in listing and "unfinished" not in listing
    assert "héllo" in (repo / "app.py").read_text()
    cli("undo", "--yes")
    assert (repo / "app.py").read_text() == "print('hi')\n"


@BOTH_PROTOCOLS
def test_an_ask_goes_to_the_user_and_a_deny_does_not(repo, protocol):
    asked = []
    answers = [
        ElicitResult(action="decline"),
        ElicitResult(action="cancel"),
        ElicitResult(action="accept"),
        ElicitResult(action="accept", content={"scope": "conversation"}),
    ]

    async def elicit(_context, params):
        asked.append(params.message)
        return answers.pop(0)

    async def session():
        async with connect(protocol=protocol, elicit=elicit) as client:
            assert not (await use(client, "write", path=".env", content="x"))[0]
            return [(await use(client, "write", path="a.txt", content=f"text {n}\n"))[0] for n in range(5)]

    assert asyncio.run(session()) == [False, False, True, True, True]
    assert len(asked) == 4 and "a.txt" in asked[0] and "+text 0" in asked[0]


@BOTH_PROTOCOLS
def test_calls_at_once_each_get_their_own_answer(repo, protocol):
    async def elicit(_context, params):
        return ElicitResult(action="accept" if "wanted" in params.message else "decline")

    async def session():
        async with connect(protocol=protocol, elicit=elicit) as client:
            names = ["wanted1.txt", "other1.txt", "other2.txt", "wanted2.txt"]
            await asyncio.gather(*(use(client, "write", path=name, content="x") for name in names))

    asyncio.run(session())
    assert sorted(path.name for path in repo.glob("*.txt")) == ["wanted1.txt", "wanted2.txt"]


def test_an_answer_counts_only_for_the_call_that_asked(repo):
    async def never(_context, _params):
        raise AssertionError

    async def session():
        async with connect(elicit=never) as client:
            first = {"path": "a.txt", "content": "x"}
            paused = await client.session.call_tool("write", first, allow_input_required=True)
            yes = {"approval": ElicitResult(action="accept")}
            for arguments, state in [(first, "made-up"), ({**first, "path": "b.txt"}, paused.request_state)]:
                result = await client.session.call_tool("write", arguments, input_responses=yes, request_state=state)
                assert result.is_error
            assert (await use(client, "glob"))[0], "an open question holds up no other call"
            assert not list(repo.glob("*.txt"))
            late = await client.session.call_tool(
                "write", first, input_responses=yes, request_state=paused.request_state
            )
            again = await client.session.call_tool(
                "write", first, input_responses=yes, request_state=paused.request_state
            )
            assert (late.is_error, again.is_error) == (False, True)

    asyncio.run(session())
    assert [path.name for path in repo.glob("*.txt")] == ["a.txt"]


def test_a_cancelled_command_is_stopped(repo):
    marker = uuid.uuid4().hex

    async def session():
        async with connect("--approver", "true") as client:
            command = f"touch started; sh -c 'sleep 600; : {marker}'"
            running = asyncio.create_task(use(client, "bash", command=command, timeout=600))
            while not (repo / "started").exists():
                await asyncio.sleep(0.02)
            running.cancel()
            assert "alive" in (await use(client, "bash", command="echo alive"))[1]
            assert marker not in subprocess.check_output(["ps", "axww"], text=True)

    asyncio.run(session())


def test_undo_is_made_ready_before_the_first_call(repo, home):
    async def session():
        async with connect(), asyncio.timeout(60):
            while not list(home.glob(".local/state/harness/checkpoints/*/*")):
                await asyncio.sleep(0.02)

    asyncio.run(session())


def test_it_ends_with_its_input_and_needs_a_project(repo, cli, home):
    done = cli("mcp")
    assert (done.returncode, done.stdout) == (0, "")
    assert "--workspace" in cli("mcp", cwd=home).stderr


def test_it_stops_when_told_to_though_its_input_is_open(repo):
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen([HARNESS, "mcp"], text=True, **pipes) as server:
        print('{"jsonrpc": "2.0", "id": 1, "method": "ping"}', file=server.stdin, flush=True)
        server.stdout.readline()
        server.terminate()
        assert (server.wait(), server.stderr.read()) == (0, "")
