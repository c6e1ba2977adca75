"""A task as it stands before the first step: the files to show, and the move that its wording calls for."""

from collections.abc import Iterable
from functools import cached_property

from harness.agent.attachments import Page, listing
from harness.agent.guide import orders
from harness.agent.guide.commands import command_for_files, command_for_tests
from harness.agent.guide.moves import Moves
from harness.agent.guide.source import Source, holds
from harness.agent.guide.survey import Survey
from harness.agent.guide.vocabulary import Topic, Work
from harness.agent.guide.wording import read_wording
from harness.effects import Mode
from harness.events import Json
from harness.gate import Gate

MOST_RENAMED = 8  # files


class Situation:
    def __init__(self, gate: Gate, task: str, attached: Iterable[Page], follow_up: bool) -> None:
        self.wording = read_wording(task)
        self.survey = Survey(gate, self.wording)
        self.changes = [] if gate.mode == Mode.PLAN else self.wording.changes
        self.sources: dict[str, Source] = {}
        self.moves = Moves(gate, self.survey, self.sources)
        self._order = self.wording.order if self.changes else None
        self._file_command = command_for_files(self.wording, self.survey) if self.changes else ""
        self._replaced = orders.replaced_name(self.wording.task) if self._order == Work.RENAME else ""
        for page in attached:
            self.see(page)
        pages = self._find_pages()
        self._old_name = self._name_to_replace()
        self.is_clear = bool(self.first_change())  # a plain order, and what it is about has been found
        self.test_command, self.seeks_failure = self._plan_tests()
        self.sections = [*self._overview(follow_up), *(page.section() for page in pages)]

    def see(self, page: Page) -> None:
        self.sources[page.path] = Source(page.path, page.rows, page.whole, self.wording)

    def first_change(self) -> list[Json]:
        """Empty when in doubt."""
        task, moves, named = self.wording.task, self.moves, self.survey.named
        if self._file_command:
            return moves.bash([self._file_command])
        if not self._order:
            return []
        if self.to_create():
            return moves.write(self.to_create())
        if self.unseen():
            return moves.read(self.unseen())
        if self._old_name:
            return moves.rename(self._old_name)
        if overwritten := [path for path in named if orders.overwrites(task, path)]:
            return moves.write(overwritten)
        if self._order == Work.DELETE:
            return moves.removals()
        if self._order == Work.CHANGE:
            return moves.edits() if self._finds_its_subject() else []
        if self._order == Work.RENAME or len(named) != 1 or not orders.adds_to(task, named[0]):
            return []
        return (not self.wording.about(Topic.PLACE) and moves.append()) or moves.edits()

    def to_create(self) -> list[str]:
        """A name with a dot may as well be a value, as in "add example.com to the hosts"."""
        task, survey = self.wording.task, self.survey
        if self._order == Work.ADD:
            return [path for path in survey.new_paths if orders.calls_a_file(task, path)]
        if self._order == Work.CREATE and all(orders.refers_to(task, path) for path in survey.named):
            return [path for path in survey.new_paths if not orders.refers_to(task, path)]
        return []

    def only_consults(self) -> bool:
        """Something is to be written about the named files, and not into them."""
        named = self.survey.named if self.changes == [Work.CREATE] and not self.survey.new_paths else []
        return bool(named) and all(orders.refers_to(self.wording.task, path) for path in named)

    def rest_of_change(self) -> list[Json]:
        """What a clear order still calls for once its first change is made."""
        if self._old_name:
            return self.moves.rename(self._old_name)
        return self.moves.other_values() if self._order == Work.CHANGE else []

    def unseen(self) -> list[str]:
        """A named file that could not be shown. The gate asks about a read of it, or says why not."""
        return [] if self.wording.runs or self.sources else self.survey.named[:1]

    def answer_in_view(self) -> bool:
        found = any(each.pointed() or (each.whole and self.survey.named) for each in self.sources.values())
        may_run = Work.RUN in self.wording.work or self.wording.about(Topic.COMMAND)
        return found and not (may_run or self.wording.about(Topic.FILES))

    def _in_view(self, term: str) -> bool:
        return any(holds("\n".join(source.lines), term) for source in self.sources.values())

    def _finds_its_subject(self) -> bool:
        """Not if the task begins with a name or a quotation that is nowhere to be seen."""
        first = self.wording.first_term
        return first not in self.wording.exact or self._in_view(first) or holds(" ".join(self.survey.named), first)

    @cached_property
    def _rename_in(self) -> list[str]:
        """The files in which a name is to be replaced."""
        return self.survey.named or self.survey.files_holding(self._replaced) if self._replaced else []

    def _files_to_show(self) -> list[str]:
        survey = self.survey
        if self.to_create() or self._asks_about_files():
            return survey.named
        return self._rename_in if 0 < len(self._rename_in) <= MOST_RENAMED else survey.relevant()

    def _name_to_replace(self) -> str:
        """Only if every use of it is in view, since the model stops once it has changed those."""
        name = self._replaced
        if not (name and self._in_view(name)) or name in self.survey.named:
            return ""
        return name if all(path in self.sources and self.sources[path].whole for path in self._rename_in) else ""

    def _plan_tests(self) -> tuple[str, bool]:
        """The command for the tests if the task leaves it open, and whether to run it to learn what to fix."""
        about = self.wording.about
        to_fix = self._order == Work.CHANGE and len(self.changes) == 1 and about(Topic.OUTCOME)
        lost = to_fix and not self.moves.pointed() and len(self.moves.lines()) > 1
        wanted = (lost or self.wording.runs) and about(Topic.TESTS) and not about(Topic.COMMAND)
        command = command_for_tests(self.survey) if wanted else ""
        return command, lost and bool(command)

    def _find_pages(self) -> list[Page]:
        if self._file_command or (self.wording.runs and not self.wording.changes):
            return []
        found = list(self.survey.look_at([path for path in self._files_to_show() if path not in self.sources]))
        self.sources.update((source.path, source) for source, _ in found)
        return [page for _, page in found]

    def _asks_about_files(self) -> bool:
        return self.wording.about(Topic.FILES) and not self.changes

    def _overview(self, follow_up: bool) -> list[str]:
        if self.wording.about(Topic.FILES) and (found := self.survey.of_named_kind() + self.survey.holders()):
            return found
        settled = self.survey.named or self.to_create() or self.sources or self.test_command
        if settled or (follow_up and not self._asks_about_files()):
            return []
        return listing(self.survey.files)
