"""Times `harness mcp` and `harness serve` through their usual clients, with a scripted model.

Run from the checkout: python benchmarks/servers.py [--files N] [--megabytes N]
"""

import argparse
import asyncio
import os
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, contextmanager
from pathlib import Path

import mcp
import openai

sys.path.insert(0, str(Path(__file__).parents[1]))
from tests.scripted import ScriptedModel, call

HARNESS = str(Path(sys.executable).with_name("harness"))
REPEATS = 9


class Timings(dict):
    @contextmanager
    def of(self, name):
        started = time.perf_counter()
        yield
        self.setdefault(name, []).append(1000 * (time.perf_counter() - started))


def make_repo(root, files, megabytes):
    for number in range(files):
        path = root / f"src/{number // 100}/{number}.py"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"VALUE = {number}\n")
    (root / "data.txt").write_text(("x" * 49 + "\n") * int(megabytes * 20_000))
    subprocess.run(
        "git init -q && git add . && git -c user.name=b -c user.email=b@example.com commit -qm start",
        shell=True,
        cwd=root,
        check=True,
    )


async def time_mcp(root, timings):
    async def use(label, tool, **arguments):
        with timings.of(f"MCP: {label}"):
            result = await client.call_tool(tool, arguments)
        assert not result.is_error, result.content

    server = mcp.StdioServerParameters(command=HARNESS, args=["mcp", "--mode", "auto"], env=dict(os.environ), cwd=root)
    async with AsyncExitStack() as stack:
        with timings.of("MCP: start and list the tools"):
            client = await stack.enter_async_context(mcp.Client(server))
            await client.list_tools()
        await use("first bash", "bash", command="touch first")
        for number in range(REPEATS):
            await use("read the data file", "read", path="data.txt")
            await use("grep", "grep", pattern="VALUE = 7$")
            await use("glob", "glob", pattern="7.py")
            await use("write", "write", path=f"new{number}.txt", content="one\n")
            await use("edit", "edit", path=f"new{number}.txt", old="one", new="two")
            await use("bash", "bash", command=f"touch made{number}")


def time_http(root, turns, timings):
    def chat(label, *texts):
        messages = [{"role": ("user", "assistant")[n % 2], "content": text} for n, text in enumerate(texts)]
        with timings.of(f"HTTP: {label}"):
            chunks = client.chat.completions.create(model="harness", messages=messages, stream=True)
            return "".join(chunk.choices[0].delta.content or "" for chunk in chunks)

    model = ScriptedModel()
    argv = [HARNESS, "serve", "--port", "0", "--mode", "auto", *model.flags]
    with timings.of("HTTP: start"):
        server = subprocess.Popen(argv, cwd=root, stdout=subprocess.PIPE, text=True)
        url, key = (server.stdout.readline().split()[-1] for _ in range(2))
    try:
        client = openai.OpenAI(base_url=url, api_key=key, max_retries=0)
        completions = client.chat.completions  # loaded on first use
        chat("first task", "Hello")
        history = ["Some words of an earlier turn. " * 10] * 2 * turns
        for number in range(REPEATS):
            with timings.of("HTTP: title request"):
                title = [{"role": "user", "content": "### Task:\nA title.\n<chat_history>\nUSER: Hello"}]
                completions.create(model="harness", messages=title)
            reply = chat("new chat, one reply", "Hello")
            chat("next turn of a chat", "Hello", reply, "Go on")
            chat("unknown chat with a long history", *history, "Go on")
            model.script(call("bash", command=f"touch served{number}"), "Done.")
            assert "Changed" in chat("task with one command", "Make a file")
        with timings.of("HTTP: 20 clients at once, in all"), ThreadPoolExecutor(20) as pool:
            list(pool.map(lambda number: chat("20 clients at once, each", f"Task {number}"), range(20)))
    finally:
        server.terminate()
        server.wait()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, default=100_000)
    parser.add_argument("--megabytes", type=int, default=50)
    large = parser.parse_args()
    columns = {}
    for files, megabytes, turns in [(100, 0.01, 5), (large.files, large.megabytes, 1000)]:
        with tempfile.TemporaryDirectory() as scratch:
            for name in ("CONFIG", "STATE", "CACHE"):
                os.environ[f"XDG_{name}_HOME"] = f"{scratch}/{name}"
            make_repo(root := Path(scratch, "repo"), files, megabytes)
            timings = columns[f"{files:,} files, {megabytes} MB file, {turns:,} turns"] = Timings()
            asyncio.run(time_mcp(root, timings))
            time_http(root, turns, timings)
    print(f"| Median, ms | {' | '.join(columns)} |\n|---|--:|--:|")
    for name in timings:
        print(f"| {name} | {' | '.join(f'{statistics.median(each[name]):,.0f}' for each in columns.values())} |")


if __name__ == "__main__":
    main()
