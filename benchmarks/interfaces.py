"""Times the same work through every interface, from start to exit, on a small input and on each large one.

python benchmarks/interfaces.py [--scale 10] [--only WORD]
"""

import argparse
import asyncio
import json
import os
import subprocess
import time
from contextlib import contextmanager
from statistics import median

import mcp
import openai
from inputs import HARNESS, repository, store_sessions, write_data, write_rules

from harness import api
from tests.scripted import ScriptedModel, call

STEP = ("bash", {"command": "sh step.sh"})  # a script's effects cannot be foreseen, so the tree has to be searched
HOOK_TOOLS = {"bash": "Bash", "read": "Read"}


@contextmanager
def prepared(files=100, megabytes=0, steps=1, rules=0, sessions=0):
    """A workspace, and the calls to make in it."""
    with repository(files) as root:
        (root / "step.sh").write_text('echo "$$" >> out.txt; wc -l out.txt\n')
        write_data(root / "data.txt", megabytes)
        write_rules(root, range(rules))
        with (root / "agent.toml").open("a") as config:
            config.write(f'[agent]\nmode = "auto"\nmax_steps = {steps + 1}\n')
        subprocess.run([HARNESS, "trust", "--yes"], cwd=root, check=True, capture_output=True)
        store_sessions(root, sessions)
        yield root, [("read", {"path": "data.txt", "offset": -5})] if megabytes else [STEP] * steps


def script(model, calls):
    def reply(message):
        return lambda handler: (model.requests.clear(), handler.reply(message))

    model.script(*(reply(call(tool, **arguments)) for tool, arguments in calls), "Finished.")


def through_cli(root, model, calls):
    script(model, calls)
    subprocess.run([HARNESS, "run", *model.flags, "Go."], cwd=root, check=True, capture_output=True)


def through_hook(root, model, calls):
    """Only the decision on the last call: the hook keeps nothing between calls, and runs none."""
    tool, arguments = calls[-1]
    event = {"tool_name": HOOK_TOOLS[tool], "tool_input": arguments | {"file_path": arguments.get("path")}}
    subprocess.run([HARNESS, "hook"], cwd=root, input=json.dumps(event), text=True, check=True, capture_output=True)


def through_mcp(root, model, calls):
    async def use():
        server = mcp.StdioServerParameters(command=HARNESS, args=["mcp"], env=dict(os.environ), cwd=root)
        async with mcp.Client(server) as client:
            for tool, arguments in calls:
                result = await client.call_tool(tool, arguments)
                assert not result.is_error, result.content

    asyncio.run(use())


def through_http(root, model, calls):
    script(model, calls)
    argv = [HARNESS, "serve", "--port", "0", *model.flags]
    with subprocess.Popen(argv, cwd=root, stdout=subprocess.PIPE, text=True) as server:
        try:
            url, key = (server.stdout.readline().split()[-1] for _ in range(2))
            client = openai.OpenAI(base_url=url, api_key=key, max_retries=0)
            reply = client.chat.completions.create(model="harness", messages=[{"role": "user", "content": "Go."}])
            assert reply.choices[0].message.content.startswith("Finished."), reply
        finally:
            server.terminate()


def through_python(root, model, calls):
    script(model, calls)
    end = api.load(root).run("Go.", host=model.url, model="m")
    assert end.status == "done", end


INTERFACES = {
    "CLI": through_cli,
    "Hook": through_hook,
    "MCP": through_mcp,
    "HTTP": through_http,
    "Python": through_python,
}


def wall_ms(interface, *arguments):
    started = time.perf_counter()
    interface(*arguments)
    return 1000 * (time.perf_counter() - started)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=int, default=1, help="Multiplies each large input.")
    parser.add_argument("--only", default="", help="The rows that have this word.")
    args = parser.parse_args()
    large = {"files": 100_000, "megabytes": 50, "steps": 1000, "rules": 1000, "sessions": 10_000}
    rows = {"Small": {}} | {f"{size * args.scale:,} {kind}": {kind: size * args.scale} for kind, size in large.items()}
    model = ScriptedModel()
    print(f"| Wall ms | {' | '.join(INTERFACES)} |\n|---|{'--:|' * len(INTERFACES)}")
    for name in filter(lambda name: args.only in name, rows):
        with prepared(**rows[name]) as (root, calls):
            through_cli(root, model, calls[:1])  # runs.py times a first run
            repeats = range(3 if len(calls) == 1 else 1)
            times = [median(wall_ms(each, root, model, calls) for _ in repeats) for each in INTERFACES.values()]
        print(f"| {name} | {' | '.join(f'{each:,.0f}' for each in times)} |", flush=True)


if __name__ == "__main__":
    main()
