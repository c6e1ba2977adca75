"""Programs from conda-forge, installed for this user alone."""

import asyncio
import os
import shutil
import time
from pathlib import Path

import rattler

from harness.dirs import cache_dir, private
from harness.errors import HarnessError
from harness.locks import locked
from harness.model.setup.user import LARGE_DOWNLOAD, User, require_room, size_text
from harness.programs import program_prefix

PACKAGES = {"rg": "ripgrep", "bwrap": "bubblewrap", "ollama": "ollama>=0.24"}
UNPACKED_RATIO = 5


def install_program(name: str, user: User) -> str:
    """Returns the program's path. Its prefix appears whole or not at all."""
    prefix = program_prefix(name)
    program = prefix / "bin" / name
    with locked(private(prefix.parent)):
        if os.access(program, os.X_OK):  # another set-up got there first
            return str(program)
        draft, downloads = prefix.with_name(f".{name}.partial"), cache_dir() / "conda"
        shutil.rmtree(draft, ignore_errors=True)
        try:
            _install(name, draft, downloads, user)
            shutil.rmtree(prefix, ignore_errors=True)
            draft.rename(prefix)
        except HarnessError:
            raise
        except Exception as error:  # rattler's errors share no base class
            cause = " ".join(str(error).split())
            raise HarnessError(
                f"Could not install {name} from conda-forge: {cause}. Check the network and the disk, then run "
                "`harness setup` again, or install it with your package manager."
            ) from None
        finally:
            shutil.rmtree(draft, ignore_errors=True)
            # rattler's thread is still inside Python just after it delivers a result, and crashes if Python exits then.
            time.sleep(0.25)
        shutil.rmtree(downloads, ignore_errors=True)
    return str(program)


def _install(name: str, draft: Path, downloads: Path, user: User) -> None:
    user.say(f"Installing {name} from conda-forge, for this user only.")
    client = rattler.Client.default_client()
    mirror = os.environ.get("CONDA_CHANNEL_ALIAS", "").strip().rstrip("/")
    records = asyncio.run(
        rattler.solve(
            [f"{mirror}/conda-forge" if mirror else "conda-forge"],
            [PACKAGES[name]],
            gateway=rattler.Gateway(cache_dir=downloads / "index", client=client),
            virtual_packages=rattler.VirtualPackage.detect(),  # gets the CUDA build where there is a driver
        )
    )
    size = sum(record.size or 0 for record in records)
    if size >= LARGE_DOWNLOAD:
        user.confirm_download(f"{name} and its libraries ({size_text(size)}) from conda-forge")
    require_room(f"Installing {name}", (draft, size * UNPACKED_RATIO))
    asyncio.run(
        rattler.install(
            records,
            draft,
            cache_dir=downloads / "packages",
            client=client,
            execute_link_scripts=False,
            show_progress=user.present,
            alternative_target_prefix=program_prefix(name),
        )
    )
