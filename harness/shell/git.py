"""The files that a git command names, and whether it only shows something."""

import os
import re
from collections.abc import Sequence

from harness.shell.globs import expand_glob, is_glob
from harness.shell.operands import Operands
from harness.shell.options import Arguments, Program, read_arguments
from harness.shell.programs import GIT, GIT_ITSELF, GIT_SHOWS, OTHER, PROGRAMS
from harness.shell.syntax import COMMIT, Everything, known

_HARMLESS_SETTING = re.compile(
    r"(color\.\w+|core\.(quotepath|abbrev)|diff\.(renames|noprefix|algorithm|context)|log\.(date|decorate))=.*"
    r"|core\.pager=(cat)?",
    re.I,
)
# A pathspec that only excludes, or revisions counted from a commit's id.
_NO_FILE = re.compile(rf"(:[!^]|:\(exclude).*|{COMMIT}[~^\d]*(\.\.\.?[\w/-]*)?")


class GitOperands(Operands):
    def note(self, name: str, words: Sequence[str]) -> bool:
        self._hosts(words)
        own = read_arguments(GIT_ITSELF, words)
        for folder in own.values("-C"):
            self._file("read", folder)
            self.state = self.state._replace(cwd=self.state.path(folder))
        settings = own.values("-c --config-env")
        if any(setting.lower().startswith("alias.") for setting in settings):
            self._findings.unknown("it defines a git alias. Write the command out")
        plain = own.has_only(GIT_ITSELF.only) and all(map(_HARMLESS_SETTING.fullmatch, settings))
        if plain and self.query("git", own.operands):
            return True
        length = 2 if " ".join(own.operands[:2]) in GIT else 1
        name, rest = " ".join(own.operands[:length]), own.operands[length:]
        program = GIT.get(name, OTHER)
        arguments = read_arguments(program, rest)
        harmless = self.flags(program, arguments) and plain and "--help" not in rest
        self._findings.removes |= not harmless
        if name in GIT_SHOWS:
            most, unless = GIT_SHOWS[name]
            harmless &= len(arguments.operands) <= most or arguments.has(unless)
        if name in ("checkout", "restore", "rm"):
            self._paths(arguments, touches_files=not arguments.has("--staged --cached"))
        else:
            self._history(program, arguments)
            if arguments.has("--no-index"):
                program = PROGRAMS["diff"]
            self._operands("git", program, arguments)
        return harmless or (plain and not name)

    def _paths(self, arguments: Arguments, touches_files: bool) -> None:
        for word in arguments.operands:
            # The others name branches.
            if not known(path := self.state.path(word)) or os.path.lexists(path):
                self._file("change" if touches_files else "guess", word)

    def _history(self, program: Program, arguments: Arguments) -> None:
        """Note the files in `HEAD:file`, `:(top)file` and `-L 1,5:file`, and drop operands that name none."""
        if not (program.harmless and "read" in program.operands):
            return
        arguments.operands = [word for word in arguments.operands if not _NO_FILE.fullmatch(word)]
        skipped = 0 if program.operands == "read" or arguments.has(program.first) else 1
        for word in [*arguments.operands[skipped:], *arguments.values("-L")]:
            if is_glob(word) and known(self.state.path(word)) and not isinstance(word, Everything):
                for match in expand_glob(word, self.state.cwd, self._findings):
                    self._file("list", match)
            if ":" in word and (name := re.sub(r"^\(.*?\)|^/", "", word.rpartition(":")[2])):
                self._file("read", name)
                if not name.startswith(("./", "../")):
                    self._file("read", os.path.join(self._findings.root, name))
