"""The files and hosts that a program's arguments name, by the table in harness.shell.programs."""

import os
import re
from collections.abc import Sequence

from harness.effects import Reach
from harness.shell.findings import Findings
from harness.shell.globs import expand_glob, is_glob
from harness.shell.options import Arguments, Program, read_arguments
from harness.shell.programs import IMPLIED_SUFFIXES, NAME_FILTERS, OTHER, PATTERN_FLAGS, PROGRAMS
from harness.shell.queries import as_query
from harness.shell.state import State
from harness.shell.syntax import UNKNOWN, known

_MOST_COPIED = 2_000
_FETCHERS = ("curl", "wget")


def _without_patterns(name: str, words: Sequence[str]) -> list[str]:
    kept, rest = [], iter(words)
    for word in rest:
        flag, equals, _ = word.partition("=")
        takes_pattern = re.fullmatch(PATTERN_FLAGS, flag) or flag in NAME_FILTERS.get(name, "").split()
        if not takes_pattern or flag.endswith(("-from", "-file")):
            kept.append(word)
        elif not equals:
            next(rest, "")
    return kept


class Operands:
    def __init__(self, findings: Findings, state: State) -> None:
        self._findings, self.state = findings, state

    def note(self, name: str, words: Sequence[str]) -> bool:
        """Note what the program touches, and say whether that is all that it does."""
        if name in _FETCHERS:
            self._hosts(words)
        if name == "jq":
            words = self._without_jq_variables(words)
        if name == "yq" and words and words[0] in ("e", "ea", "eval", "eval-all"):
            words = words[1:]
        if name == "dd":
            for word in words:
                self._file({"if=": "read", "of=": "change"}.get(word[:3], "text"), word[3:])
            return False
        program = PROGRAMS.get(name, OTHER)
        arguments = read_arguments(program, _without_patterns(name, words) if program is OTHER else words)
        harmless = self.flags(program, arguments)
        self._findings.removes |= name == "mv" or "change" in program.operands
        if name in ("cp", "mv"):
            return self._copy(name == "mv", program, arguments) and harmless
        if name == "sed" and arguments.has(program.in_place) and arguments.operands[:1] == [""]:
            del arguments.operands[0]  # the empty suffix of BSD's -i
        if name == "mkdir":
            arguments.operands = [f"{word}/" for word in arguments.operands]
            self._note_folders(arguments)
        return self._operands(name, program, arguments) and harmless

    def flags(self, program: Program, arguments: Arguments) -> bool:
        """Note the files that flags name, and say whether the flags leave the program harmless."""
        for flag, value in arguments.flags:
            role = program.values.get(flag, "text" if program.harmless else "guess")
            if value and role != "attached":
                self._file(role, value)
            if UNKNOWN in flag:
                self._findings.unknown("a flag is not known until it runs. Write it out", "read")
        return program.is_harmless_with(arguments)

    def query(self, name: str, words: Sequence[str]) -> bool:
        """Whether the command has a form that only looks. If so, its files are noted."""
        if not (found := as_query(name, words)):
            return False
        return self._operands(name, found[0], read_arguments(*found))

    def _file(self, role: str, word: str, recursive: bool = False) -> None:
        if role == "guess" and (found := re.fullmatch(r"(?:\w+=)?@(.+)|\w+=(.+)|(.+?)::.*", word)):
            self._findings.file(role, found[1] or found[2] or found[3], self.state)
        self._findings.file(role, word, self.state, recursive)

    def _operands(self, name: str, program: Program, arguments: Arguments) -> bool:
        roles, words = program.operands.split(), arguments.operands
        recursive = program.recursive == "always" or arguments.has(program.recursive)
        scripts = arguments.values("-e --expression") if roles[0] == "script" else []
        if arguments.has(program.first):
            roles = roles[1:]
        if (recursive or roles[-1] == "list") and len(words) < len(roles):
            filters = name == "rg" and self._findings.piped and "<" not in self._findings.text
            self._file(roles[-1], ".", recursive and not filters)
        for glob in arguments.values(program.selects) if not arguments.has("--files") else ():
            self._selected(glob)
        for index, word in enumerate(words):
            role = roles[min(index, len(roles) - 1)]
            if role == "script":
                scripts.append(word)
            elif role == "text" and word.startswith(UNKNOWN) and program.unsafe and arguments.literal_from is None:
                self._findings.unknown("a word that is not known until it runs may be a flag. Write it out", "read")
            elif word != "-" or name in ("tee", "touch"):
                self._file(role, word, recursive)
            if role == "read" and name in IMPLIED_SUFFIXES and known(self.state.path(word)):
                self._archives(word, IMPLIED_SUFFIXES[name])
            if role in ("read", "guess") and arguments.has(program.in_place):
                self._edit_in_place(program, arguments, word)
        return not scripts or self._script(name, "\n".join(scripts))

    def _archives(self, word: str, suffixes: Sequence[str]) -> None:
        """Those that `word` may stand for. unzip expands wildcards by itself, to hidden files too."""
        for name in (word + suffix for suffix in ("", *suffixes)):
            folder, file = os.path.split(name)
            patterns = [name, os.path.join(folder, f".{file}")] if ".zip" in suffixes and is_glob(name) else []
            matches = [match for each in patterns for match in expand_glob(each, self.state.cwd, self._findings)]
            for path in matches or [name]:
                self._file("guess", path)

    def _selected(self, glob: str) -> None:
        """A glob such as *.pem or .env*, taken as a name, meets the rules that its files would meet."""
        if known(glob) and not glob.startswith("!"):
            for name in (glob, glob.strip("*")):
                self._file("read", name.lstrip("/"))

    def _edit_in_place(self, program: Program, arguments: Arguments, word: str) -> None:
        self._file("edit" if program.harmless else "change", word)
        for suffix in arguments.values(program.in_place):
            backup = suffix.replace("*", word) if "*" in suffix else word + suffix
            self._file("edit" if program.harmless else "change", UNKNOWN if "*" in suffix and "/" in word else backup)

    def _script(self, name: str, script: str) -> bool:
        from harness.shell.scripts import awk_only_prints, sed_files

        if name != "sed":
            return awk_only_prints(script)
        files = sed_files(script)
        for role, file in files or ():
            self._file(role, file)
        return files is not None

    def _without_jq_variables(self, words: Sequence[str]) -> list[str]:
        kept, rest = [], iter(words)
        for word in rest:
            if word in ("--arg", "--argjson", "--rawfile", "--slurpfile", "--argfile"):
                next(rest, "")
                self._file("read" if word.endswith("file") else "text", next(rest, ""))
            else:
                kept.append(word)
        return kept

    def _note_folders(self, arguments: Arguments) -> None:
        for path in filter(known, map(self.state.path, arguments.operands)):
            path, missing = os.path.normpath(path)[:4096], []
            while not os.path.lexists(path) and path not in self._findings.folders_made:
                missing.append(path)
                path = os.path.dirname(path)
            on_a_folder = os.path.isdir(path) or path in self._findings.folders_made
            if on_a_folder and (len(missing) == 1 or arguments.has("-p --parents")):
                self._findings.folders_made.update(set(missing) - self._findings.written)

    def _copy(self, moves: bool, program: Program, arguments: Arguments) -> bool:
        sources = arguments.operands
        folders = arguments.values("-t --target-directory")
        if not folders and len(sources) < 2:
            self._operands("cp", program, arguments)
            return False
        target = folders[-1] if folders else sources.pop()
        path = self.state.path(target)
        is_folder = known(path) and (os.path.isdir(path) or os.path.normpath(path) in self._findings.folders_made)
        into = bool(folders) or len(sources) > 1 or is_folder or target.endswith("/")
        for source in sources:
            inside = os.path.join(target, os.path.basename(source.rstrip("/")))
            places = [inside] if into and not arguments.has("-T --no-target-directory") else [target]
            if target.endswith("/") and not is_folder:
                places.append(target)
            self._file("read", source, recursive=True)
            for relative in self._tree(source):
                for place in [*places, source] if moves else places:
                    self._file("edit", os.path.join(place, relative) if relative else place)
        return True

    def _tree(self, source: str) -> list[str]:
        """What lies in `source`, itself included, since each file may land on a guarded name."""
        top = self.state.path(source)
        if not known(top):
            return [""]
        prefix = os.path.normpath(top) + "/"
        found = [path[len(prefix) :] for path in self._findings.written if path.startswith(prefix)]
        for parent, folders, files in os.walk(top):
            found += [os.path.relpath(os.path.join(parent, name), top) for name in files + folders]
            if len(found) > _MOST_COPIED:
                self._findings.unknown(f"{source} holds too many files to check", "edit")
                return [""]
        return ["", *found]

    def _hosts(self, words: Sequence[str]) -> None:
        for word in words:
            if found := re.match(r"http(s?)://(?:[^/@]*@)?([\w.-]+)(?::(\d{1,5}))?", word):
                self._findings.add(Reach(found[2], int(found[3] or (443 if found[1] else 80)), "bash"))
