"""The calls that a small model can be offered, as schemas that are held to the project's real paths and lines."""

from collections.abc import Iterable

from harness.agent.guide.source import Source, holds
from harness.agent.guide.survey import Survey, is_test
from harness.agent.schemas import FLAT, STRING, call_of, one_of, record
from harness.events import Json
from harness.gate import Gate

MOST_PATHS = 100  # a grammar with more is slow


class Moves:
    """Optional arguments are left out: such a model fills them with noise, at a token's time each."""

    def __init__(self, gate: Gate, survey: Survey, sources: dict[str, Source]) -> None:
        self._gate, self._survey, self._sources = gate, survey, sources

    def bash(self, commands: Iterable[str] = ()) -> list[Json]:
        return self._call("bash", command=one_of(filter(None, commands)))

    def read(self, paths: Iterable[str]) -> list[Json]:
        return self._call("read", path=one_of(paths))

    def write(self, paths: Iterable[str]) -> list[Json]:
        return self._call("write", path=one_of(paths), content=STRING)

    def append(self) -> list[Json]:
        """In the form of a write, which the model knows from the examples. Steering makes it an edit."""
        plain = [
            each.path for each in self._editable() if each.whole and each.lines and not each.path.endswith(".json")
        ]
        return self._call("write", path=one_of(plain), append={"const": True}, content=STRING) if plain else []

    def rename(self, old: str) -> list[Json]:
        """Throughout each file that still holds it."""
        holders = [each for each in self._untouched(self._sources.values()) if holds("\n".join(each.lines), old)]
        arguments: dict[str, Json] = {"old": {"const": old}, "new": STRING, "all": {"const": True}}
        return [move for each in holders for move in self._edit(each, **arguments)]

    def edits(self, narrow: bool = True) -> list[Json]:
        narrow = narrow and bool(self.pointed())
        sources = self.pointed() if narrow else self._editable()
        return [
            move
            for each in self._untouched(sources) or sources
            for move in self._edit(each, old=one_of(each.choices(narrow)), new=STRING)
        ]

    def removals(self) -> list[Json]:
        doomed = [(each, passages) for each in self._editable() if (passages := each.to_remove())]
        return [move for each, passages in doomed for move in self._edit(each, old=one_of(passages), new={"const": ""})]

    def other_values(self) -> list[Json]:
        """For each setting that the task names by its exact name, and that is still as it was."""
        pending = [(each, lines) for each in self._editable() if (lines := each.values_left())]
        return [move for each, lines in pending for move in self._edit(each, old=one_of(lines), new=STRING)]

    def lines(self) -> list[str]:
        return [line for each in self._editable() for line in each.choices(narrow=False)]

    def looks(self) -> list[Json]:
        files = self._survey.files
        unread = [path for path in files if not (path in self._sources and self._sources[path].whole)]
        read = self.read(unread if len(files) < MOST_PATHS else ())
        if any(not each.whole for each in self._sources.values()):
            read += self._call("read", path=one_of(self._sources), offset={"type": "integer"})
        others = [call_of(tool) for name, tool in self._gate.tools.items() if name not in FLAT]
        return [*read, *self._call("grep", pattern=STRING), *self._call("glob", pattern=STRING), *self.bash(), *others]

    def anything(self, narrow: bool) -> list[Json]:
        """But a write over a file in view, which such a model replaces with the one part that it changed."""
        to_create = [path for path in self._survey.new_paths if path not in self._gate.record.changed]
        write = self.write(to_create) if to_create or not self._sources else []
        return [*self.edits(narrow), *write, *self.looks()]

    def pointed(self) -> list[Source]:
        return [each for each in self._editable() if each.choices(narrow=True)]

    def _editable(self) -> list[Source]:
        """A failing test is cured in the code, if there is any in view."""
        return [each for each in self._sources.values() if not is_test(each.path)] or list(self._sources.values())

    def _untouched(self, sources: Iterable[Source]) -> list[Source]:
        return [each for each in sources if each.path not in self._gate.record.changed]

    def _edit(self, source: Source, **arguments: Json) -> list[Json]:
        return self._call("edit", path={"const": source.path}, **arguments)

    def _call(self, name: str, **arguments: Json) -> list[Json]:
        return [record({"tool": {"const": name}, **arguments})] if name in self._gate.tools else []
