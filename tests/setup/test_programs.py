import os
import shutil
import subprocess

import pytest

from tests.setup.mocks import conda_channel


@pytest.fixture
def bare(machine, tmp_path, monkeypatch):
    """Only git is installed."""
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/git").symlink_to(shutil.which("git"))
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    sizes = {("ripgrep", "rg"): 1000, ("bubblewrap", "bwrap"): 1000, ("ollama", "ollama"): 200 * 10**6}
    monkeypatch.setenv("CONDA_CHANNEL_ALIAS", conda_channel(tmp_path / "channel", sizes))
    return machine


def test_missing_tools_are_installed_for_the_user_once(bare, home):
    first, second = bare("setup", "--only", "tools"), bare("setup", "--only", "tools")
    rg = home / ".local/share/harness/programs/rg/bin/rg"
    assert f"rg: {rg}" in first.stdout
    assert subprocess.check_output([rg]) == b"ripgrep\n"
    assert (second.stdout, second.stderr) == (first.stdout, "")


def test_a_program_in_the_workspace_does_not_count(bare, repo, monkeypatch):
    (repo / "rg").write_text("#!/bin/sh\n")
    (repo / "rg").chmod(0o755)
    monkeypatch.setenv("PATH", f"{repo}:{os.environ['PATH']}")
    assert "programs/rg/bin/rg" in bare("setup", "--only", "tools").stdout


def test_a_large_program_needs_consent(bare, home):
    refused = bare("setup", "--only", "programs")
    assert refused.returncode == 1
    assert "200 MB" in refused.stderr and "--yes" in refused.stderr
    assert not (home / ".local/share/harness/programs/ollama").exists()
    assert "programs/ollama/bin/ollama" in bare("setup", "--only", "programs", "--yes").stdout


def test_a_broken_download_leaves_no_half_installed_program(bare, home, tmp_path):
    archive = tmp_path / "channel/conda-forge/noarch/ripgrep-1.0-0.tar.bz2"
    whole = archive.read_bytes()
    archive.write_bytes(whole[:50])
    failed = bare("setup", "--only", "tools")
    assert failed.returncode == 1
    assert "package manager" in failed.stderr
    assert not any((home / ".local/share/harness/programs").iterdir())
    archive.write_bytes(whole)
    assert bare("setup", "--only", "tools").returncode == 0


def test_without_a_channel_the_model_is_still_set_up(bare, library, tmp_path):
    shutil.rmtree(tmp_path / "channel")
    done = bare("setup", "--host", library.url, "--yes", "--model", "m")
    assert done.returncode == 1
    assert "Could not install rg" in done.stderr and "model: m" in done.stdout


def test_doctor_names_the_cure_for_each_missing_part(bare):
    done = bare("doctor")
    failed = {line.split()[1]: line for line in done.stdout.splitlines() if line.startswith("fail")}
    assert done.returncode == 1
    assert set(failed) - {"sandbox"} == {"rg", "server"}
    assert "harness setup" in failed["rg"] and "harness setup" in failed["server"]
