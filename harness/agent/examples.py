"""Worked tasks, placed before the conversation as real turns. Small models copy their form and learn when to stop."""

from collections.abc import Container, Iterator

from harness.agent.attachments import Page
from harness.events import Json

# A lost model copies an example, so the file that is deleted has a name that no project has.
# The file that is shown, the task, the call and its result, the answer.
_EXAMPLES: tuple[tuple[Page | None, str, Json | None, str, str], ...] = (
    (
        Page("shop.py", ["TAX = 7", "def cost(n):", "    return n / TAX"], 3),
        "cost should multiply by the tax. Fix it.",
        {"name": "edit", "arguments": {"path": "shop.py", "old": "return n / TAX", "new": "return n * TAX"}},
        "Edited shop.py",
        "Fixed cost.",
    ),
    (None, "What is the tax, and where is it set?", None, "", "The tax is 7, set in shop.py."),
    (
        None,
        "Create zq.txt with the text Good day",
        {"name": "write", "arguments": {"path": "zq.txt", "content": "Good day\n"}},
        "Created zq.txt",
        "Created zq.txt.",
    ),
    (
        None,
        "Delete zq.txt",
        {"name": "bash", "arguments": {"command": "rm zq.txt"}},
        "[exit code 0]",
        "Deleted zq.txt.",
    ),
)


def examples(tools: Container[str]) -> Iterator[Json]:
    for page, task, call, result, answer in _EXAMPLES:
        if call and call["name"] not in tools:
            continue
        yield {"role": "user", "content": f"{page.section()}\n\n{task}" if page else task}
        if call:
            yield {"role": "assistant", "content": "", "tool_calls": [{"function": call}]}
            yield {"role": "tool", "content": result}
        yield {"role": "assistant", "content": answer}
