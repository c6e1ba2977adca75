"""Steers a small model: shows it the files at once, and offers it at each step only the moves that make sense.

The model still chooses each call and writes what is in it, and each call still goes through the gate.
"""

from dataclasses import replace

from harness.agent.attachments import Page, listing, page_of
from harness.agent.briefing import Briefing
from harness.agent.guide.commands import command_for_tests
from harness.agent.guide.source import Source, holds
from harness.agent.guide.survey import Survey, is_test
from harness.agent.guide.wording import Work, read_wording
from harness.agent.schemas import ANSWER, FLAT, STRING, call_of, one_of, record
from harness.effects import Mode
from harness.events import Json
from harness.gate import Gate
from harness.model.base import Call
from harness.tools.base import ToolResult

CREATING = (Work.CHANGE, Work.ADD)  # "make a.txt", "add a.txt"
PATIENCE = 3  # calls after which the model may answer although the work is undone
ADMISSION = record({"answer": {"type": "string", "pattern": "^Nothing was changed, because [A-Za-z0-9 ,'_/=.-]+$"}})


class Steering(Briefing):
    def __init__(self, gate: Gate, task: str, follow_up: bool) -> None:
        super().__init__(gate, task)
        self._gate = gate
        self._wording = wording = read_wording(task)
        self._survey = survey = Survey(gate, wording)
        self._changes = [] if gate.mode == Mode.PLAN else wording.changes
        first = self._changes[0] if self._changes else None
        self._creates = bool(survey.new_paths) and (first == Work.CREATE or (first in CREATING and not survey.named))
        self._calls: list[Call] = []
        self._done = 0  # calls that changed a file
        self._stumbled = self._repeated = False
        self._sources: dict[str, Source] = {}
        for page in self.pages:
            self._see(page)

        wanted = survey.named if self._creates else survey.relevant() if wording.changes or not wording.runs else []
        for source, page in survey.look_at([path for path in wanted if path not in self._sources]):
            self._sources[source.path] = source
            self.sections.append(page.section())
        if not (follow_up or survey.named or self._creates or (self._sources and self._changes)):
            self.sections[:0] = listing(survey.files)
        if wording.runs and wording.about_tests and not wording.names_command:
            self.sections += [f"The tests run with: {command}" for command in [command_for_tests(survey)] if command]
        in_view = "\n".join(line for source in self._sources.values() for line in source.lines)
        renames = first == Work.RENAME and not (survey.named and survey.new_paths)
        self._old_name = next((term for term in wording.in_order if renames and holds(in_view, term)), "")
        self._has_target = bool(self._changes and (self._sources or survey.named or self._creates))

    def next_schema(self) -> Json:
        return {"anyOf": self._moves() or [self._answer()]}

    def meant(self, call: Call) -> Call:
        source = self._sources.get(str(call.arguments.get("path")))
        return replace(call, arguments=source.exact_edit(call.arguments)) if source and call.name == "edit" else call

    def observe(self, call: Call, result: ToolResult) -> None:
        self._repeated = replace(call, id="") in self._calls
        self._calls.append(replace(call, id=""))
        self._stumbled = not result.ok
        path = str(call.arguments.get("path"))
        if result.ok and call.name == "read":
            self._see(page_of(path, result.text))
        elif result.ok and call.name == "edit" and path in self._sources:
            self._sources[path].edited(call.arguments)
        elif call.name != "edit" or "has changed" in result.text:  # what is known of a changed file is stale
            self._sources = {
                name: each for name, each in self._sources.items() if name not in self._gate.record.changed
            }
        self._done = max(self._done + bool(result.diff), len(self._gate.record.changed))

    def _moves(self) -> list[Json]:
        patient = len(self._calls) < PATIENCE
        if self._repeated or self._gate.record.refused:
            return []
        if self._wording.runs and not self._gate.record.ran and patient and not self._waits_for_change():
            return self._call("bash")
        if self._changes and not self._done:
            moves = (not self._calls and self._first_change()) or self._any_move()
            return moves if patient and self._has_target else [*moves, self._answer()]
        if self._changes:
            parts = max(len(self._changes), len(self._pointed()) if self._survey.named else 0)
            return self._renames() or ([*self._any_move(), ANSWER] if self._done < parts else [])
        if self._wording.work or self._gate.mode == Mode.PLAN:
            return [] if self._gate.record.ran else [*self._looks(), *self._call("bash"), ANSWER]
        return [] if self._done else [*self._any_move(), ANSWER]

    def _waits_for_change(self) -> bool:
        return bool(self._changes) and not self._done and self._wording.work[0] != Work.RUN

    def _answer(self) -> Json:
        return ADMISSION if self._has_target and not self._done else ANSWER

    def _first_change(self) -> list[Json]:
        survey, work = self._survey, self._changes[0]
        if self._creates:
            return self._call("write", path=one_of(survey.new_paths))
        if work == Work.RENAME:
            return self._call("bash") if survey.named and survey.new_paths else self._renames() or self._edits()
        if work == Work.DELETE and not self._pointed():
            return self._call("bash") + (self._edits() if self._wording.about_lines else [])
        if work in (Work.ADD, Work.CREATE) and survey.named and not self._wording.gives_place:
            plain = [each for each in self._editable() if each.whole and not each.path.endswith(".json")]
            return [move for each in plain for move in self._edit(each, append=STRING)] or self._edits()
        return self._edits()

    def _any_move(self) -> list[Json]:
        to_create = [path for path in self._survey.new_paths if path not in self._gate.record.changed]
        write = self._call("write", path=one_of(to_create)) if to_create or not self._has_target else []
        return [*self._edits(), *write, *self._looks(), *self._call("bash")]

    def _looks(self) -> list[Json]:
        files = self._survey.files
        unread = [path for path in files if not (path in self._sources and self._sources[path].whole)]
        read = self._call("read", path=one_of(unread) if len(files) < 100 else STRING)
        others = [call_of(tool) for name, tool in self._gate.tools.items() if name not in FLAT]
        return [*read, *self._call("grep"), *self._call("glob"), *others]

    def _editable(self) -> list[Source]:
        """A failing test is cured in the code, if there is any in view."""
        return [each for each in self._sources.values() if not is_test(each.path)] or list(self._sources.values())

    def _pointed(self) -> list[Source]:
        return [each for each in self._editable() if each.choices(narrow=True)]

    def _edits(self) -> list[Json]:
        narrow = bool(self._pointed()) and not self._stumbled
        sources = self._pointed() if narrow else self._editable()
        untouched = [each for each in sources if each.path not in self._gate.record.changed]
        return [
            move
            for each in untouched or sources
            for move in self._edit(each, old=one_of(each.choices(narrow)), new=STRING)
        ]

    def _renames(self) -> list[Json]:
        """A name is replaced throughout each file that holds it."""
        old = self._old_name
        untouched = [each for each in self._sources.values() if each.path not in self._gate.record.changed]
        holders = [each for each in untouched if old and holds("\n".join(each.lines), old)]
        return [
            move for each in holders for move in self._edit(each, old={"const": old}, new=STRING, all={"const": True})
        ]

    def _see(self, page: Page) -> None:
        self._sources[page.path] = Source(page.path, page.rows, page.whole, self._wording)

    def _edit(self, source: Source, **arguments: Json) -> list[Json]:
        move = record({"tool": {"const": "edit"}, "path": {"const": source.path}, **arguments})
        return [move] if "edit" in self._gate.tools else []

    def _call(self, name: str, **narrowed: Json) -> list[Json]:
        tool = self._gate.tools.get(name)
        return [call_of(tool, **narrowed)] if tool else []
