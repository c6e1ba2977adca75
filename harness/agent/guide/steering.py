"""Steers a small model: shows it the files at once, and offers it at each step only the moves that make sense.

The model takes one of them and writes any text that it needs, and the call still goes through the gate.
"""

import re
from dataclasses import replace

from harness.agent.attachments import page_of
from harness.agent.briefing import Briefing
from harness.agent.guide.situation import Situation
from harness.agent.guide.vocabulary import Topic, Work
from harness.agent.schemas import ANSWER, record
from harness.effects import Mode
from harness.events import Json
from harness.gate import Gate
from harness.model.base import Call
from harness.tools.base import ToolResult

PATIENCE = 4  # fruitless calls after which the model may answer although the work is undone
ADMISSION = record({"answer": {"type": "string", "pattern": "^Nothing was changed, because [A-Za-z0-9 ,'_/=-]+[.]$"}})


class Steering(Briefing):
    def __init__(self, gate: Gate, task: str, follow_up: bool) -> None:
        super().__init__(gate, task)
        self._gate = gate
        self._task = Situation(gate, task, self.pages, follow_up)
        self.sections += self._task.sections
        self._calls: list[Call] = []
        self._done = 0  # calls that changed a file
        # Of the last call:
        self._repeated = self._changed_nothing = self._stumbled = self._broke_syntax = False

    def next_schema(self) -> Json:
        undone = self._task.is_clear and not self._done
        answer = ADMISSION if undone else ANSWER
        if self._repeated or self._gate.record.refused:
            return {"anyOf": [answer]}
        due = self._due() if len(self._calls) - self._done < PATIENCE else []
        # The wording may have been misread, so the model can always decline the change.
        return {"anyOf": due or [*(self._change() if undone else self._optional()), answer]}

    def meant(self, call: Call) -> Call:
        source = self._task.sources.get(str(call.arguments.get("path")))
        if source and source.whole and source.lines and call.name == "write" and call.arguments.get("append") is True:
            return Call("edit", source.appended(str(call.arguments.get("content", ""))), call.id)
        return replace(call, arguments=source.exact_edit(call.arguments)) if source and call.name == "edit" else call

    def observe(self, call: Call, result: ToolResult) -> None:
        call = replace(call, id="")
        self._repeated = call in self._calls
        self._calls.append(call)
        self._done = max(self._done + bool(result.diff), len(self._gate.record.changed))
        self._changed_nothing = call.name == "edit" and call.arguments.get("old") == call.arguments.get("new")
        self._broke_syntax = bool(result.diff) and "syntax error" in result.text.rpartition("\n[hash ")[2]
        failures = re.findall(r"(?m)^(?:FAIL|ERROR)\w*:? (?:\S+::)?test_?(\w+)", result.text)
        self._stumbled = not (result.ok or self._changed_nothing or failures)
        for source in self._task.sources.values():  # a test is usually named after what it tests
            source.wording = replace(source.wording, words=(*source.wording.words, *failures))
        self._follow_files(call, result)

    def _follow_files(self, call: Call, result: ToolResult) -> None:
        path, sources, workspace = str(call.arguments.get("path")), self._task.sources, self._gate.workspace
        if call.name == "read" and result.ok:
            self._task.see(page_of(path, result.text))
        elif call.name == "edit" and path in sources and (result.ok or self._changed_nothing):
            sources[path].edited(str(call.arguments.get("old")), str(call.arguments.get("new")))
        elif call.name in ("bash", "write"):
            for changed in self._gate.record.changed:
                sources.pop(workspace.display(workspace.root / changed), None)

    def _due(self) -> list[Json]:
        """The calls of which one must come before an answer: a run, a read, or the rest of work that is begun."""
        task, moves = self._task, self._task.moves
        runs_now = self._runs_first() or (task.wording.runs and (self._done or not task.changes))
        if runs_now and not self._gate.record.ran:
            return moves.bash([task.test_command])
        if not self._calls and task.unseen() and not task.is_clear:
            return moves.read(task.unseen())
        if not task.is_clear:
            return []
        if not self._done:
            return task.first_change() if self._fault_remains() else []
        return moves.edits(narrow=False) if self._broke_syntax else task.rest_of_change()

    def _fault_remains(self) -> bool:
        """The tests have shown it, or it is not in the line that the model tried. Any line may be left as it is."""
        task, about = self._task, self._task.wording.about
        just_shown = task.seeks_failure and self._gate.record.failed and len(self._calls) == 1
        return bool(just_shown) or (self._changed_nothing and (about(Topic.FAULT) or about(Topic.SPELLING)))

    def _runs_first(self) -> bool:
        wording = self._task.wording
        return self._task.seeks_failure or (wording.runs and wording.work[:1] == (Work.RUN,))

    def _change(self) -> list[Json]:
        first_try = self._changed_nothing or len(self._calls) == int(self._runs_first())
        return (first_try and self._task.first_change()) or self._task.moves.anything(narrow=not self._stumbled)

    def _optional(self) -> list[Json]:
        """The calls that may take the place of an answer."""
        task, moves = self._task, self._task.moves
        if task.is_clear and self._done >= max(task.wording.parts, len(task.to_create())):
            return []
        if task.only_consults():
            return moves.looks()
        if task.changes or not (task.wording.work or self._gate.mode == Mode.PLAN):
            adds = {Work.ADD, Work.CREATE} & {*task.changes}
            return [*(moves.append() if adds else []), *moves.anything(narrow=not self._stumbled)]
        if self._gate.record.ran:
            return moves.bash() if self._stumbled and not task.test_command else []
        # With the answer in view, a small model that may still look tends to go and read something else.
        return [] if task.answer_in_view() else moves.looks()
