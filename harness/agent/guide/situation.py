"""A task as it stands before the first step: the files to show, and the move that its wording calls for."""

from collections.abc import Iterable

from harness.agent.attachments import Page, listing
from harness.agent.guide.commands import command_for_tests
from harness.agent.guide.moves import Moves
from harness.agent.guide.source import Source, holds
from harness.agent.guide.survey import Survey
from harness.agent.guide.wording import Topic, Work, read_wording
from harness.effects import Mode
from harness.events import Json
from harness.gate import Gate


class Situation:
    def __init__(self, gate: Gate, task: str, attached: Iterable[Page], follow_up: bool) -> None:
        self.wording = read_wording(task)
        self.survey = Survey(gate, self.wording)
        self.changes = [] if gate.mode == Mode.PLAN else self.wording.changes
        self.sources: dict[str, Source] = {}
        self.moves = Moves(gate, self.survey, self.sources)
        self._work = self.changes[0] if self.changes else None
        for page in attached:
            self.see(page)
        pages = self._find_pages()
        self.old_name = self._name_to_replace()
        self.has_target = bool(self.changes and (self.sources or self.survey.named or self.first_change()))
        self.test_command, self.seeks_failure = self._plan_tests()
        self.sections = [*self._overview(follow_up), *(page.section() for page in pages)]

    def see(self, page: Page) -> None:
        self.sources[page.path] = Source(page.path, page.rows, page.whole, self.wording)

    def first_change(self) -> list[Json]:
        named, moves, about = self.survey.named, self.moves, self.wording.about
        if self.creates():
            return moves.write(self.survey.new_paths)
        if self._moves_files():
            plain = self._work == Work.RENAME and len(named) == len(self.survey.new_paths) == 1
            return moves.move(named[0], self.survey.new_paths[0]) if plain else moves.bash()
        if self._work == Work.DELETE and self._deletes_a_file():
            return moves.removal(named or ([] if about(Topic.FILES) else self.survey.titled()))
        if self.unseen():
            return moves.read(self.unseen())
        if self.old_name:
            return moves.rename(self.old_name)
        if about(Topic.CONTENTS) and named:
            return moves.write(named)
        if self._work == Work.DELETE and not about(Topic.PART_OF_LINE):
            return moves.edits(new={"const": ""})
        appends = self._work in (Work.ADD, Work.CREATE) and not about(Topic.PLACE)
        return (appends and moves.append()) or moves.edits()

    def creates(self) -> bool:
        makes = self._work == Work.ADD or (self._work == Work.CHANGE and self.wording.about(Topic.MAKING))
        possible = self._work == Work.CREATE or (makes and not self.survey.named)
        return possible and bool(self.survey.new_paths) and not self._moves_files()

    def unseen(self) -> list[str]:
        """A named file that could not be shown. The gate asks about a read of it, or says why not."""
        return [] if self.wording.runs or self.sources else self.survey.named[:1]

    def answer_in_view(self) -> bool:
        found = any(each.pointed() or (each.whole and self.survey.named) for each in self.sources.values())
        return found and not self.wording.about(Topic.FILES)

    def _moves_files(self) -> bool:
        renames = self._work == Work.RENAME and bool(self.survey.new_paths) and not self._works_inside()
        return bool(self.survey.named) and (renames or self.wording.about(Topic.MOVING))

    def _deletes_a_file(self) -> bool:
        """Only on clear wording: to take a line for a file would lose far more than the other way round."""
        if not self.survey.named:
            return self.wording.takes_whole_files()
        if self._works_inside() or self.wording.about(Topic.LINES):
            return False
        return self.wording.takes_whole_files() or not self.survey.mentions_text_of(self.survey.named[0])

    def _works_inside(self) -> bool:
        return any(map(self.wording.works_inside, self.survey.named[:1]))

    def _name_to_replace(self) -> str:
        if self._work != Work.RENAME or self._moves_files():
            return ""
        in_view = "\n".join(line for source in self.sources.values() for line in source.lines)
        term = next((term for term in self.wording.in_order if holds(in_view, term)), "")
        return term and max(
            (each for each in [term, *self.wording.phrases_from(term)] if holds(in_view, each)), key=len
        )

    def _plan_tests(self) -> tuple[str, bool]:
        """The command for the tests if the task leaves it open, and whether to run it to learn what to fix."""
        about = self.wording.about
        to_fix = self.changes == [Work.CHANGE] and about(Topic.OUTCOME)
        lost = to_fix and not self.moves.pointed() and len(self.moves.lines()) > 1
        wanted = (lost or self.wording.runs) and about(Topic.TESTS) and not about(Topic.COMMAND)
        command = command_for_tests(self.survey) if wanted else ""
        return command, lost and bool(command)

    def _find_pages(self) -> list[Page]:
        removes = self._work == Work.DELETE and self._deletes_a_file()
        whole_files = len(self.changes) == 1 and (removes or self._moves_files())
        if whole_files or (self.wording.runs and not self.wording.changes):
            return []
        only_named = self._work == Work.CREATE or self.creates() or self._asks_about_files()
        paths = [
            path for path in (self.survey.named if only_named else self.survey.relevant()) if path not in self.sources
        ]
        found = list(self.survey.look_at(paths))
        self.sources.update((source.path, source) for source, _ in found)
        return [page for _, page in found]

    def _asks_about_files(self) -> bool:
        return self.wording.about(Topic.FILES) and not self.changes

    def _overview(self, follow_up: bool) -> list[str]:
        if self.wording.about(Topic.FILES) and (found := self.survey.of_named_kind() + self.survey.holders()):
            return found
        settled = self.survey.named or self.creates() or self.sources or self.test_command
        if settled or (follow_up and not self._asks_about_files()):
            return []
        return listing(self.survey.files)
