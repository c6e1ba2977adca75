"""The system prompt. Nothing in it varies between steps or runs, so the server reads it once."""

from harness.agent.attachments import read_page
from harness.events import Notice
from harness.gate import Gate

NOTES = ("AGENTS.md", "agents.md", "Agents.md", "AGENTS.MD")
NATIVE = (
    "You are a coding agent in the user's project. Use the tools to do the task, with relative paths. "
    "Read a file before you edit it. Claim only what you did. Answer briefly, in the user's language."
)
TEXT = "You are a coding agent. Reply in JSON with one tool call, or your answer.\nTools: {}"
PLAN_MODE = "(Plan mode: change nothing and run only read-only commands. Answer with a plan.)"
PLAN_MODE_OVER = "(Plan mode is over: you may make changes.)"


def project_notes(gate: Gate, memory: str, budget: int) -> str:
    """Each AGENTS.md from the root down to the current directory, in `budget` characters, and what is remembered."""
    root, cwd = gate.workspace.root, gate.workspace.cwd
    folders = [folder for folder in (*reversed(cwd.parents), cwd) if folder.is_relative_to(root)]
    found = [next((folder / name for name in NOTES if (folder / name).is_file()), None) for folder in folders]
    paths = [gate.workspace.display(path) for path in found if path]
    pages = [page for path in paths if (page := read_page(gate, path, budget // len(paths)))]
    for page in pages:
        if not page.whole:
            gate.emit(Notice(f"{page.path} is long, so the model is given only its first {len(page.rows)} lines."))
    notes = [page.section() for page in pages if page.text.strip()]
    return "".join(f"\n\n{note}" for note in [*notes, *([f"Remembered:\n{memory}"] if memory else [])])
