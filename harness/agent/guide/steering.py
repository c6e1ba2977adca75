"""Steers a small model: shows it the files at once, and offers it at each step only the moves that make sense.

The model still chooses each call and writes what is in it, and each call still goes through the gate.
"""

from dataclasses import replace

from harness.agent.attachments import Page, listing, page_of
from harness.agent.briefing import Briefing
from harness.agent.guide.commands import command_for_tests
from harness.agent.guide.moves import Moves
from harness.agent.guide.source import Source, holds
from harness.agent.guide.survey import Survey
from harness.agent.guide.wording import Topic, Work, read_wording
from harness.agent.schemas import ANSWER, record
from harness.effects import Mode
from harness.events import Json
from harness.gate import Gate
from harness.model.base import Call
from harness.tools.base import ToolResult

PATIENCE = 3  # calls after which the model may answer although the work is undone
ADMISSION = record({"answer": {"type": "string", "pattern": "^Nothing was changed, because [A-Za-z0-9 ,'_/=-]+[.]$"}})


class Steering(Briefing):
    def __init__(self, gate: Gate, task: str, follow_up: bool) -> None:
        super().__init__(gate, task)
        self._gate = gate
        self._wording = read_wording(task)
        self._survey = Survey(gate, self._wording)
        self._changes = [] if gate.mode == Mode.PLAN else self._wording.changes
        self._sources: dict[str, Source] = {}
        self._moves = Moves(gate, self._survey, self._sources)
        self._calls: list[Call] = []
        self._done = 0  # calls that changed a file
        self._stumbled = self._repeated = self._broke_syntax = False
        self._show_files(follow_up)
        self._old_name = self._name_to_replace()
        self._has_target = bool(self._changes and (self._sources or self._survey.named or self._survey.new_paths))

    def next_schema(self) -> Json:
        answer = ADMISSION if self._has_target and not self._done else ANSWER
        if self._repeated or self._gate.record.refused:
            return {"anyOf": [answer]}
        due = self._due() if len(self._calls) < PATIENCE else []
        return {"anyOf": due or [*self._optional(), answer]}

    def meant(self, call: Call) -> Call:
        source = self._sources.get(str(call.arguments.get("path")))
        return replace(call, arguments=source.exact_edit(call.arguments)) if source and call.name == "edit" else call

    def observe(self, call: Call, result: ToolResult) -> None:
        self._repeated = replace(call, id="") in self._calls
        self._calls.append(replace(call, id=""))
        self._stumbled = not result.ok
        self._broke_syntax = bool(result.diff) and "syntax error" in result.text.rpartition("\n[hash ")[2]
        self._done = max(self._done + bool(result.diff), len(self._gate.record.changed))
        path = str(call.arguments.get("path"))
        if result.ok and call.name == "read":
            self._see(page_of(path, result.text))
        elif result.ok and call.name == "edit" and path in self._sources:
            self._sources[path].edited(call.arguments)
        elif call.name in ("bash", "write"):
            for changed in self._gate.record.changed:
                self._sources.pop(self._gate.workspace.display(self._gate.workspace.root / changed), None)

    def _due(self) -> list[Json]:
        """The calls of which one must come before an answer."""
        wording, moves = self._wording, self._moves
        change_first = self._changes and not self._done and wording.work[0] != Work.RUN
        if wording.runs and not self._gate.record.ran and not change_first:
            return moves.bash()
        if self._has_target and not self._done:
            return (not self._calls and self._first_change()) or moves.anything(narrow=not self._stumbled)
        if self._broke_syntax:
            return moves.edits(narrow=False)
        if self._old_name:
            return moves.rename(self._old_name)
        return moves.read(self._unseen()) if self._unseen() and not self._calls else []

    def _optional(self) -> list[Json]:
        """The calls that may take the place of an answer."""
        wording, moves = self._wording, self._moves
        if self._changes or not (wording.work or self._gate.mode == Mode.PLAN):
            parts = max(1, len(self._changes), len(moves.pointed()) if self._survey.named else 0)
            return moves.anything(narrow=not self._stumbled) if self._done < parts else []
        if self._gate.record.ran:
            return moves.bash() if self._stumbled and not wording.about(Topic.TESTS) else []
        # With the answer in view, a small model that may still look tends to go and read something else.
        in_view = any(each.pointed() or (each.whole and self._survey.named) for each in self._sources.values())
        return [] if in_view and not wording.about(Topic.FILES) else moves.looks()

    def _first_change(self) -> list[Json]:
        survey, moves, about, work = self._survey, self._moves, self._wording.about, self._changes[0]
        if self._creates():
            return moves.write(survey.new_paths)
        if self._moves_files() or (work == Work.DELETE and self._deletes_a_file()):
            return moves.bash()
        if self._unseen():
            return moves.read(self._unseen())
        if self._old_name:
            return moves.rename(self._old_name)
        if about(Topic.CONTENTS) and survey.named:
            return moves.write(survey.named)
        appends = work in (Work.ADD, Work.CREATE) and not about(Topic.PLACE)
        return (appends and moves.append()) or moves.edits()

    def _creates(self) -> bool:
        work, named = self._changes[:1], self._survey.named
        possible = work == [Work.CREATE] or (work in ([Work.CHANGE], [Work.ADD]) and not named)
        return possible and bool(self._survey.new_paths) and not self._moves_files()

    def _moves_files(self) -> bool:
        named = bool(self._survey.named)
        renames = self._changes[:1] == [Work.RENAME] and bool(self._survey.new_paths)
        return named and (renames or self._wording.about(Topic.MOVING))

    def _deletes_a_file(self) -> bool:
        if self._survey.named:
            return not self._wording.about(Topic.INSIDE) or not (
                self._wording.terms or self._wording.about(Topic.PLACE)
            )
        return self._wording.about(Topic.FILE) or not self._moves.pointed()

    def _unseen(self) -> list[str]:
        """Named files that could not be shown. The gate asks about a read of them, or says why not."""
        return [] if self._wording.runs else [path for path in self._survey.named[:1] if not self._sources]

    def _name_to_replace(self) -> str:
        if self._changes[:1] != [Work.RENAME] or self._moves_files():
            return ""
        in_view = "\n".join(line for source in self._sources.values() for line in source.lines)
        return next((term for term in self._wording.in_order if holds(in_view, term)), "")

    def _show_files(self, follow_up: bool) -> None:
        wording, survey = self._wording, self._survey
        for page in self.pages:
            self._see(page)
        only_runs = wording.runs and not wording.changes
        only_named = (
            self._changes[:1] == [Work.CREATE] or self._creates() or (wording.about(Topic.FILES) and not wording.terms)
        )
        wanted = [] if only_runs else survey.named if only_named else survey.relevant()
        for source, page in survey.look_at([path for path in wanted if path not in self._sources]):
            self._sources[source.path] = source
            self.sections.append(page.section())
        if wording.runs and wording.about(Topic.TESTS) and not wording.about(Topic.COMMAND):
            self.sections += [f"The tests run with: {command}" for command in [command_for_tests(survey)] if command]
        elif not (survey.named or self._creates()) and (wording.about(Topic.FILES) or not (self._sources or follow_up)):
            self.sections[:0] = survey.of_named_kind() or listing(survey.files)

    def _see(self, page: Page) -> None:
        self._sources[page.path] = Source(page.path, page.rows, page.whole, self._wording)
