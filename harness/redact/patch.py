"""Keeps secrets out of a dry run's patch. Redacted, it would write placeholders, so their files stay out whole."""

import re
from collections.abc import Callable

from harness.policy.decide import Policy
from harness.redact.redactor import Redactor
from harness.workspace import Workspace

MakePatch = Callable[[Callable[[str], bool]], str]  # takes the test for paths to exclude


def without_secrets(make: MakePatch, view: Workspace, policy: Policy, redactor: Redactor) -> tuple[str, list[str]]:
    """The patch, and the paths that were left out of it."""
    left_out = []

    def hides_secret(path: str) -> bool:
        """A denied file, or a binary one with a secret: encoded in the patch, that would pass unseen."""
        versions = [root / path for root in (view.root, view.real_root)]
        contents = (
            file.read_bytes().decode(errors="replace") for file in versions if file.resolve() == file and file.is_file()
        )
        if policy.read_denied(str(view.root / path)) or any(
            re.search("[\0\ufffd]", content) and redactor.redact(content) != content for content in contents
        ):
            left_out.append(path)
            return True
        return False

    kept = []
    for section in re.split(r"(?m)^(?=diff --git )", make(hides_secret)):
        if redactor.redact(section) == section:
            kept.append(section)
        else:
            left_out.append(section.partition("\n")[0].rpartition(" b/")[2])
    return "".join(kept), left_out
