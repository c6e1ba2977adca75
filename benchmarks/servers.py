"""Times each kind of request to `harness mcp` and `harness serve`, through their usual clients, with a scripted model.

Run from the checkout: python benchmarks/servers.py [--scale 10]
"""

import argparse
import asyncio
import os
import statistics
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, contextmanager
from itertools import pairwise

import mcp
import openai
from inputs import HARNESS, repository, write_data

from tests.scripted import ScriptedModel, call

FLAGS = ["--mode", "auto"]
REPEATS = 9


class Timings(dict):
    @contextmanager
    def of(self, name):
        started = time.perf_counter()
        yield
        self.setdefault(name, []).append(1000 * (time.perf_counter() - started))


async def time_mcp(root, steps, timings):
    async def use(label, tool, **arguments):
        with timings.of(f"MCP: {label}"):
            result = await client.call_tool(tool, arguments)
        assert not result.is_error, result.content

    server = mcp.StdioServerParameters(command=HARNESS, args=["mcp", *FLAGS], env=dict(os.environ), cwd=root)
    async with AsyncExitStack() as stack:
        with timings.of("MCP: start and list the tools"):
            client = await stack.enter_async_context(mcp.Client(server))
            await client.list_tools()
        await use("first bash, at once, with no undo baseline yet", "bash", command="touch first")
        for number in range(REPEATS):
            await use("read the data file", "read", path="data.txt")
            await use("grep", "grep", pattern="VALUE = 7$")
            await use("glob", "glob", pattern="7.py")
            await use("write", "write", path=f"new{number}.txt", content="one\n")
            await use("edit", "edit", path=f"new{number}.txt", old="one", new="two")
            await use("bash", "bash", command=f"touch made{number}")
        for number in range(steps):
            await use("a read in a long conversation", "read", path=f"src/0/{number % 100}.py")
        del timings["MCP: a read in a long conversation"][:-REPEATS]


def time_steps(model, steps, run_task):
    """How long the last steps of a task took."""

    def read(handler):
        arrivals.append(1000 * time.perf_counter())
        model.requests.clear()
        handler.reply(call("read", path=f"src/0/{len(arrivals) % 100}.py", limit=len(arrivals)))

    arrivals = []
    model.script(*[read] * steps, "Done.")
    assert run_task().endswith("Done.")
    return [after - before for before, after in pairwise(arrivals[-REPEATS:])]


def time_http(root, steps, timings):
    def chat(label, *texts):
        messages = [{"role": ("user", "assistant")[n % 2], "content": text} for n, text in enumerate(texts)]
        with timings.of(f"HTTP: {label}"):
            chunks = client.chat.completions.create(model="harness", messages=messages, stream=True)
            return "".join(chunk.choices[0].delta.content or "" for chunk in chunks)

    model = ScriptedModel()
    argv = [HARNESS, "serve", "--port", "0", "--max-steps", str(steps + 1), *FLAGS, *model.flags]
    with timings.of("HTTP: start"):
        server = subprocess.Popen(argv, cwd=root, stdout=subprocess.PIPE, text=True)
        url, key = (server.stdout.readline().split()[-1] for _ in range(2))
    try:
        client = openai.OpenAI(base_url=url, api_key=key, max_retries=0)
        completions = client.chat.completions  # loaded on first use
        chat("first task", "Hello")
        history = ["Some words of an earlier turn. " * 10] * 2 * steps
        for number in range(REPEATS):
            with timings.of("HTTP: title request"):
                title = [{"role": "user", "content": "### Task:\nA title.\n<chat_history>\nUSER: Hello"}]
                completions.create(model="harness", messages=title)
            reply = chat("new chat, one reply", "Hello")
            chat("next turn of a chat", "Hello", reply, "Go on")
            chat("unknown chat with a long history", *history, "Go on")
            model.script(call("bash", command=f"touch served{number}"), "Done.")
            assert "Changed" in chat("task with one command", "Make a file")
        model.script(call("read", path="data.txt"), "Done.")
        chat("task that reads the data file", "Read it")
        timings["HTTP: a step of a long task"] = time_steps(model, steps, lambda: chat("the whole long task", "Read"))
        with timings.of("HTTP: 20 clients at once, in all"), ThreadPoolExecutor(20) as pool:
            list(pool.map(lambda number: chat("20 clients at once, each", f"Task {number}"), range(20)))
    finally:
        server.terminate()
        server.wait()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1, help="Multiplies each large input.")
    scale, columns = parser.parse_args().scale, {}
    for files, megabytes, steps in (100, 0.01, 10), (round(scale * size) for size in (100_000, 50, 1000)):
        with repository(files) as root:
            write_data(root / "data.txt", megabytes)
            timings = columns[f"{files:,} files, {megabytes} MB file, {steps:,} steps"] = Timings()
            asyncio.run(time_mcp(root, steps, timings))
            time_http(root, steps, timings)
    print(f"| Median, ms | {' | '.join(columns)} |\n|---|--:|--:|")
    for name in timings:
        print(f"| {name} | {' | '.join(f'{statistics.median(each[name]):,.0f}' for each in columns.values())} |")


if __name__ == "__main__":
    main()
