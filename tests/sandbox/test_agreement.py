"""The sandbox and the rules agree on every file, whatever the tree and the patterns."""

import random

import pytest

from tests.sandbox.conftest import write

FOLDERS = ("a", "b", "a b", ".c")
NAMES = ("x.txt", "y.csv", ".env", "z")
PATTERNS = ("a/", "/b/**", "*.csv", "a/*/z", "/a/*", "**/b/x.txt", ".c/", "!y.csv", "!/a/x.txt", "z", "/a b/a/")


@pytest.mark.parametrize("seed", range(12))
def test_commands_can_read_and_write_just_what_the_rules_allow(boxes, repo, seed):
    choose = random.Random(seed)
    rules = [f"{choose.choice(['Read', 'Edit'])}({pattern})" for pattern in choose.sample(PATTERNS, 4)]
    box, paths = boxes(deny=rules), set()
    for _ in range(2):  # the second lot appears in mid-session
        paths |= {"/".join([*choose.choices(FOLDERS, k=choose.randrange(3)), choose.choice(NAMES)]) for _ in range(12)}
        for path in paths:
            write(path, "plain\n")
        script = 'for f; do grep -qs plain "$f" && echo "read $f"; echo 2>&- >>"$f" && echo "edit $f"; done'
        done = box.sandbox.run(["bash", "-c", script, "bash", *paths], timeout=60)
        policy = box.sandbox.policy
        expected = {f"read {path}" for path in paths if not policy.read_denied(f"{repo}/{path}")}
        expected |= {f"edit {path}" for path in paths if not policy.edit_denied(f"{repo}/{path}")}
        assert set(done.output.splitlines()) == expected, rules
