"""A GGUF file or a safetensors folder becomes a model in Ollama, and nothing else stays behind."""

import glob
import hashlib
import os
import re
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import httpx

from harness.errors import HarnessError, UsageError
from harness.model.setup.library import TIMEOUT, follow, ollama_client, user_store
from harness.model.setup.tokenizer import CHUNK, right_pre_tokenizer, with_pre_tokenizer
from harness.model.setup.user import User

if TYPE_CHECKING:
    import ollama

QUANTIZATION = "q8_0"
DRAFT_PREFIX = "harness-import-"
_PART_OF_MODEL = re.compile(
    r"model[^/]*\.safetensors(\.index\.json)?|tokenizer\.model"
    r"|(config|generation_config|tokenizer|tokenizer_config|special_tokens_map|added_tokens)\.json"
)
_SPLIT = re.compile(r"-\d{5}(-of-\d{5})$")


def is_part_of_model(filename: str) -> bool:
    return bool(_PART_OF_MODEL.fullmatch(filename))


def name_for(path: Path) -> str:
    name = _SPLIT.sub("", re.sub(r"\.gguf$", "", Path(os.path.abspath(path)).name.lower()))
    return re.sub(r"[^a-z0-9_.]+", "-", name).strip("-.")[:80] or "imported"


def model_files(path: Path) -> dict[str, Path]:
    """The files of the model at `path`, by the names that Ollama should see."""
    if path.is_file() and path.suffix.lower() != ".safetensors":
        with path.open("rb") as file:
            if file.read(4) != b"GGUF":
                raise UsageError(f"{path} is not a GGUF file. If it came from git, run `git lfs pull` there.")
        split = _SPLIT.search(path.stem)
        if not split:
            return {"model.gguf": path}
        parts = f"{glob.escape(path.stem[: split.start()])}-?????{split[1]}{path.suffix}"
        return {part.name: part for part in sorted(path.parent.glob(parts))}
    if not path.exists():
        raise UsageError(f"{path} does not exist. Name a GGUF file or a folder of safetensors.")
    folder = path if path.is_dir() else path.parent
    files = {file.name: file for file in sorted(folder.iterdir()) if is_part_of_model(file.name)}
    if not any(name.endswith(".safetensors") for name in files):
        ggufs = [file for file in folder.iterdir() if file.suffix.lower() == ".gguf"]
        if len(ggufs) == 1:
            return model_files(ggufs[0])
        raise UsageError(f"{folder} holds no model*.safetensors. Name a folder that does, or one GGUF file.")
    for needed in (["config.json"], ["tokenizer.json", "tokenizer.model"]):
        if not files.keys() & needed:
            raise UsageError(f"{folder} has no {needed[0]}. Copy the model's JSON files along with its weights.")
    return files


def import_model(url: str, name: str, files: dict[str, Path], user: User) -> None:
    with ollama_client(url, f"import {name}") as client:
        job = _Import(url, client, user)
        try:
            digests = {filename: job.upload(partial(_chunks, path)) for filename, path in files.items()}
            if "config.json" in files:
                job.convert(name, digests, right_pre_tokenizer(files["config.json"].parent))
            else:
                job.finish(name, digests)
        finally:
            job.clean_up()


class _Import:
    def __init__(self, url: str, client: "ollama.Client", user: User) -> None:
        self.url, self.client, self.user = url, client, user
        self.scraps: list[str] = []  # digests
        self.drafts: list[str] = []
        self.store = user_store()  # a guess, until Ollama has named one of its files

    def upload(self, read: Callable[[], Iterable[bytes]]) -> str:
        checksum, size = hashlib.sha256(), 0
        for chunk in read():
            checksum.update(chunk)
            size += len(chunk)
        digest = f"sha256:{checksum.hexdigest()}"

        def body() -> Iterator[bytes]:
            sent = 0
            for chunk in read():
                sent += len(chunk)
                if size > 10 * CHUNK:
                    self.user.progress("Copying into Ollama", sent, size)
                yield chunk

        # The SDK uploads only files, and shows no progress.
        with httpx.Client(base_url=self.url, trust_env=False, timeout=TIMEOUT) as http:
            self.scraps.append(digest)
            if http.head(f"/api/blobs/{digest}").status_code != 200:
                reply = http.post(f"/api/blobs/{digest}", content=body())
                if reply.is_error:
                    import ollama

                    raise ollama.ResponseError(reply.text)
        return digest

    def convert(self, name: str, digests: dict[str, str], pre_tokenizer: str | None) -> None:
        """Each stage is a model of its own, because deleting a model is the API's only way to free a file."""
        self.user.say("Converting the weights.")
        draft = DRAFT_PREFIX + hashlib.sha256(name.encode()).hexdigest()[:8]  # so a retry clears what a crash left
        full, small = self.drafts = [f"{draft}:full", f"{draft}:small"]
        started = time.time() - 1  # a file's clock is coarser
        follow(self.client.create(full, files=digests, stream=True), "Converting", self.user)
        converted = self._weights(full)
        self.store = converted.parent.parent
        self.scraps += _twins(converted, started)
        self._remove_scraps()
        follow(self.client.create(small, from_=full, quantize=QUANTIZATION, stream=True), "Quantizing", self.user)
        self.client.delete(full)
        weights = self._weights(small)
        if pre_tokenizer and os.access(weights, os.R_OK):
            self.finish(name, {"model.gguf": self.upload(partial(with_pre_tokenizer, weights, pre_tokenizer))})
            return
        if pre_tokenizer:
            self.user.say(
                f"Ollama chose the wrong pre-tokenizer, and its file {weights} cannot be read from here to correct "
                "that, so the model will write worse code. Import it again as the server's user, on its machine."
            )
        self.client.copy(small, name)

    def finish(self, name: str, digests: dict[str, str]) -> None:
        follow(self.client.create(name, files=digests, stream=True), "Importing", self.user)

    def clean_up(self) -> None:
        for draft in self.drafts:
            with suppress(Exception):  # it may never have been made, and the server may be gone
                self.client.delete(draft)
        self._remove_scraps()

    def _weights(self, name: str) -> Path:
        found = re.search(r"^FROM (.+)$", self.client.show(name).modelfile or "", re.MULTILINE)
        if not found:
            raise HarnessError("Ollama did not say where it keeps the converted model. Import a GGUF file instead.")
        return Path(found[1])

    def _remove_scraps(self) -> None:
        """Remove those that no model uses. In a store that is not ours, Ollama does so when it next starts."""
        with suppress(OSError):
            manifests = (path for path in (self.store / "manifests").rglob("*") if path.is_file())
            used = b"".join(path.read_bytes() for path in manifests)
            for digest in self.scraps:
                if digest.encode() not in used:
                    (self.store / "blobs" / digest.replace(":", "-")).unlink(missing_ok=True)


def _twins(weights: Path, since: float) -> list[str]:
    """Since 0.30, Ollama rewrites the weights that it has just converted, and keeps the first copy under no name."""
    with suppress(OSError):
        size = weights.stat().st_size
        blobs = [(blob.name, blob.stat()) for blob in weights.parent.glob("sha256-" + "?" * 64)]
        fresh = [name for name, facts in blobs if facts.st_mtime >= since and abs(facts.st_size - size) < size / 1000]
        return [name.replace("-", ":") for name in fresh]
    return []


def _chunks(path: Path) -> Iterator[bytes]:
    with path.open("rb") as file:
        yield from iter(lambda: file.read(CHUNK), b"")
