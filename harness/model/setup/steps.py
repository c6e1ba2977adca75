"""The steps of set-up, in order: tools, a server, a model. Each does nothing if its part is already there."""

import re
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import tomli_w

from harness.config.schema import ModelSettings
from harness.dirs import config_dir, private
from harness.errors import HarnessError, UsageError
from harness.machine import in_container
from harness.model.address import is_loopback, server_url
from harness.model.base import Model
from harness.model.cloud import entries_named
from harness.model.connect import connect
from harness.model.errors import ModelMissing, ServerDown
from harness.model.server import Server
from harness.model.setup import recommend, server
from harness.model.setup.importing import DRAFT_PREFIX, import_model
from harness.model.setup.library import LibraryUnreachable, pull, user_store
from harness.model.setup.user import Declined, User, require_room, size_text
from harness.programs import SESSION_PROGRAMS, find_program

_HUB_NAME = re.compile(r"\w[\w-]*/\w[\w.-]*")


@dataclass
class Setup:
    settings: ModelSettings
    user: User
    workspace_root: Path | None  # no program is taken from it

    def missing_tools(self) -> list[str]:
        return [name for name in SESSION_PROGRAMS if not find_program(name, self.workspace_root)]

    def get_tools(self) -> bool:
        """Whether they are all there now. A failure is only reported, so that a machine offline still gets a model."""
        for name in self.missing_tools():
            try:
                self.get_program(name)
            except HarnessError as error:
                self.user.say(str(error))
        return not self.missing_tools()

    def get_program(self, name: str) -> str:
        if path := find_program(name, self.workspace_root):
            return path
        from harness.model.setup.conda import install_program

        return install_program(name, self.user)

    def get_server(self) -> None:
        try:
            Server(self.settings).look_up("/api/tags" if self.settings.api == "ollama" else "/v1/models")
            return
        except ServerDown:
            if self.settings.host or self.settings.api != "ollama":
                raise ServerDown(
                    f"No model server answers at {self.url}. Start it there, or correct --host, model.host or "
                    "OLLAMA_HOST. Harness starts a server of its own only when none of them names one."
                ) from None
        if in_container() and not server.started_before() and self._use_host_machine():
            return
        pid = server.start_server(self.get_program("ollama"))
        self.user.say(f"Started Ollama on {self.url}, with cloud features off. `kill {pid}` stops it.")

    def get_model(self) -> Model:
        """The configured model, else the best installed one that calls tools, else the recommended one."""
        installed = self.installed()
        if installed and (self.settings.name or installed.calls_tools or self.settings.api != "ollama"):
            return installed
        try:
            self._name(self._fetch(self.settings.name) if self.settings.name else self._fetch_recommended(installed))
        except Declined as refusal:
            if not installed:
                raise
            self.user.say(str(refusal))
            return installed
        return connect(self.settings)

    def get_planner(self) -> None:
        if self.settings.planner:
            replace(self, settings=replace(self.settings, name=self.settings.planner)).get_model()

    def import_files(self, name: str, files: dict[str, Path]) -> Model:
        taken = entries_named(name, Server(self.settings).look_up("/api/tags"))
        if taken and not (self.user.present and self.user.ask(f"Ollama already has {name}. Replace it?")):
            raise Declined(f"Ollama already has {name}. Name the new one with --model, or first `ollama rm {name}`.")
        import_model(self.url, name, files, self.user)
        self._name(name)
        return connect(self.settings)

    def installed(self) -> Model | None:
        try:
            model = connect(self.settings)
        except ModelMissing:
            if self.settings.api != "ollama":
                raise UsageError(
                    f"The server at {self.url} has no model {self.settings.name or 'loaded'}. "
                    "Load one there: harness gets models only for Ollama."
                ) from None
            return None
        return None if model.name.startswith(DRAFT_PREFIX) else model

    @property
    def url(self) -> str:
        return server_url(self.settings)

    def _name(self, name: str) -> None:
        self.settings = replace(self.settings, name=name)

    def _use_host_machine(self) -> bool:
        """Only a person can agree to this, since it decides where the code goes."""
        if not self.user.present:
            self.user.say(
                f"This is a container. To use the host machine's Ollama, pass --host {server.HOST_MACHINE_URLS[0]}."
            )
            return False
        url = server.host_machine_server()
        if not (url and self.user.ask(f"This is a container, and the host machine's Ollama answers at {url}. Use it?")):
            return False
        self.settings = replace(self.settings, host=url)
        own = private(config_dir()) / "agent.toml"
        if own.exists():
            self.user.say(f'To keep it, add host = "{url}" under [model] in {own}.')
        else:
            own.write_text(tomli_w.dumps({"model": {"host": url}}))
            self.user.say(f"Saved that address in {own}.")
        return True

    def _fetch(self, name: str) -> str:
        name = name.strip().removesuffix(":latest")
        if _HUB_NAME.fullmatch(name):
            from harness.model.setup import hub

            try:
                files = hub.find_files(name)
            except hub.NotOnHub as reason:  # Ollama's library has names of this form too
                self.user.say(f"{reason} Trying Ollama's library.")
            else:
                hub.import_from_hub(self.url, name, files, self.user)
                return name
        self.user.confirm_download(f"{name} (a model takes some gigabytes)")
        pull(self.url, name, self.user)
        return name

    def _fetch_recommended(self, installed: Model | None) -> str:
        local = is_loopback(self.url)
        memory = recommend.usable_memory(self.workspace_root) if local else recommend.MEMORY_ELSEWHERE
        choice = recommend.recommend(memory)
        suits = f"suits the {size_text(memory)} of memory that a model can have here" if local else "suits most servers"
        self.user.say(f"No installed model calls tools. {choice.name} {suits}; --model NAME chooses another.")
        self.user.confirm_download(f"{choice.name} (about {size_text(choice.download)}) from Ollama's library")
        if local and server.started_before():
            begun = sum(path.stat().st_blocks * 512 for path in user_store().glob("blobs/*-partial"))
            require_room(f"Downloading {choice.name}", (user_store(), int(choice.download) - begun))
        with suppress(LibraryUnreachable):
            pull(self.url, choice.name, self.user)
            return choice.name
        if installed and installed.parameters >= recommend.STARTER_PARAMETERS:
            self.user.say(f"Ollama's library is out of reach, so {installed.name} stays in use.")
            return installed.name
        self.user.say(f"Ollama's library is out of reach. The fallback is a weak starter model, {recommend.STARTER}.")
        from harness.model.setup import hub

        hub.import_from_hub(self.url, recommend.STARTER, hub.find_files(recommend.STARTER), self.user)
        return recommend.STARTER


def weakness(model: Model) -> str:
    """A plain warning about a small model; empty for others."""
    if not model.small:
        return ""
    return (
        f"{model.name} is a very small model. It often fails even at one-step tasks, and may claim work that it "
        "has not done. It is enough to try harness, not to work with: run `harness setup` when Ollama's library "
        "is in reach, or `harness setup --import FILE.gguf` with a model of 8B parameters or more."
    )
