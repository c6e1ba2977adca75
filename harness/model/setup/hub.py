"""Safetensors models from Hugging Face. A download that was cut short goes on where it stopped."""

import errno
import hashlib
import io
import logging
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from harness.dirs import cache_dir, private
from harness.errors import HarnessError
from harness.locks import locked
from harness.model.address import is_loopback
from harness.model.setup.importing import import_model, is_part_of_model, model_files
from harness.model.setup.library import user_store
from harness.model.setup.user import User, require_room, size_text

# The client reads these as it is imported.
os.environ.update(HF_HUB_DISABLE_TELEMETRY="1", HF_HUB_DISABLE_PROGRESS_BARS="1")

import huggingface_hub as hf
from huggingface_hub.errors import GatedRepoError, HfHubHTTPError
from huggingface_hub.file_download import http_get
from huggingface_hub.utils import build_hf_headers  # type: ignore[attr-defined]

logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
TIMEOUT = 30
STORE_RATIO = 3  # at its peak, Ollama holds the upload and two copies of the converted weights


class NotOnHub(HarnessError):
    pass


@dataclass(frozen=True)
class HubFile:
    name: str
    url: str
    size: int
    etag: str  # for a large file, its SHA-256


def find_files(repo: str) -> list[HubFile]:
    try:
        with _explained(repo):
            info = hf.model_info(repo, timeout=TIMEOUT)
    except HarnessError as error:
        raise NotOnHub(str(error)) from None
    names = [file.rfilename for file in info.siblings or () if is_part_of_model(file.rfilename)]
    if not any(name.endswith(".safetensors") for name in names):
        raise NotOnHub(f"{repo} has no safetensors on Hugging Face. For a GGUF repository, use --model hf.co/{repo}.")
    with _explained(repo):
        urls = {name: hf.hf_hub_url(repo, name) for name in names}
        found = {name: hf.get_hf_file_metadata(url, timeout=TIMEOUT) for name, url in urls.items()}
    return [HubFile(name, urls[name], file.size or 0, file.etag or "") for name, file in found.items()]


def import_from_hub(url: str, repo: str, files: list[HubFile], user: User) -> None:
    folder, size = cache_dir() / "downloads" / repo.replace("/", "--"), sum(file.size for file in files)
    user.confirm_download(f"{repo} ({size_text(size)}) from Hugging Face")
    with locked(private(folder.parent)):
        present = sum(path.lstat().st_size for path in private(folder).iterdir())
        needs = [(folder, size - present), *([(user_store(), size * STORE_RATIO)] if is_loopback(url) else [])]
        require_room(f"Importing {repo}", *needs)
        with _explained(repo):
            for file in files:
                _download(file, folder, user)
        import_model(url, repo, model_files(folder), user)
        shutil.rmtree(folder)


def _download(file: HubFile, folder: Path, user: User) -> None:
    # Named for its version, so that the rest of a newer file is never added to the start of an older one.
    content = folder / hashlib.sha256(f"{file.name} {file.etag}".encode()).hexdigest()

    def report(done: int) -> None:
        if file.name.endswith(".safetensors"):
            user.progress(f"Downloading {file.name}", done, file.size)

    content.touch()
    with _Reporting(content, report) as out:
        http_get(
            file.url, out, resume_size=out.seek(0, os.SEEK_END), expected_size=file.size, headers=build_hf_headers()
        )
    with content.open("rb") as whole:
        if len(file.etag) == 64 and hashlib.file_digest(whole, "sha256").hexdigest() != file.etag:
            content.unlink()
            raise HarnessError(f"{file.name} arrived damaged, and was removed. Run `harness setup` again.")
    (folder / file.name).unlink(missing_ok=True)
    (folder / file.name).symlink_to(content.name)


class _Reporting(io.BufferedWriter):
    def __init__(self, path: Path, report: Callable[[int], None]) -> None:
        super().__init__(io.FileIO(path, "r+"))
        self._report = report

    def write(self, data: bytes) -> int:  # type: ignore[override]
        written = super().write(data)
        self._report(self.tell())
        return written


@contextmanager
def _explained(repo: str) -> Iterator[None]:
    try:
        yield
    except HarnessError:
        raise
    except GatedRepoError:
        raise HarnessError(f"{repo} is gated. Accept its terms on Hugging Face, and set HF_TOKEN.") from None
    except Exception as error:  # the client lets the errors of its HTTP library through
        if isinstance(error, HfHubHTTPError) and error.response.status_code in (401, 403, 404):
            raise HarnessError(f"Hugging Face has no {repo} for you. Check the name, or set HF_TOKEN.") from None
        full = isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)
        cure = f"Free disk space in {cache_dir()}" if full else "Check the network"
        cause = str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__
        raise HarnessError(
            f"Could not download {repo} from Hugging Face: {cause}. {cure} and run `harness setup` again, which "
            "goes on where it stopped, or import a model from disk with `harness setup --import PATH`."
        ) from None
