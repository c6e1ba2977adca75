import os
import resource
import shutil
import struct

import httpx
import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.errors import UsageError
from harness.model.setup.importing import _twins, model_files, name_for
from harness.model.setup.recommend import STARTER
from harness.model.setup.tokenizer import with_pre_tokenizer


def ollama(machine, path, **body):
    return httpx.request("POST" if body else "GET", machine.url + path, json=body or None, trust_env=False).json()


def names(machine):
    return sorted(model["name"] for model in ollama(machine, "/api/tags")["models"])


def unused_blobs(home):
    store = home / ".ollama/models"
    used = "".join(path.read_text() for path in store.glob("manifests/**/*") if path.is_file())
    return [blob.name for blob in (store / "blobs").iterdir() if blob.name.replace("-", ":") not in used]


def test_without_the_library_a_fresh_machine_gets_the_starter(real_ollama, machine, hub, home):
    done = machine("setup", "--yes")
    assert done.stdout.splitlines() == [f"server: {machine.url}", f"model: {STARTER}"], done.stderr
    assert "very small model" in done.stderr
    assert ollama(machine, "/api/status")["cloud"]["disabled"]
    shown = ollama(machine, "/api/show", model=STARTER)
    assert shown["model_info"]["tokenizer.ggml.pre"] == "smollm"
    assert shown["details"]["quantization_level"] == "Q8_0"
    assert (names(machine), unused_blobs(home)) == ([f"{STARTER}:latest"], [])
    assert not any((home / ".cache/harness/downloads").iterdir())


def test_run_starts_the_server_again_after_a_reboot_but_not_for_the_first_time(real_ollama, machine):
    assert "No model server" in machine("run", "hi").stderr
    assert not machine.pid_file.exists()
    machine("setup", "--only", "server")
    machine.stop_server()
    done = machine("run", "hi")
    assert "Started Ollama" in done.stderr and "--yes" in done.stderr
    assert names(machine) == []


def test_a_folder_and_a_gguf_file_are_imported_and_nothing_is_replaced(real_ollama, machine, weights, home, tmp_path):
    assert "model: tiny-model" in machine("setup", "--import", weights).stdout
    modelfile = ollama(machine, "/api/show", model="tiny-model")["modelfile"]
    gguf = shutil.copy(modelfile.partition("\nFROM ")[2].partition("\n")[0], tmp_path / "Tiny-Model.GGUF")
    assert "already has tiny-model" in machine("setup", "--import", gguf, "--yes").stderr
    assert "model: other" in machine("setup", "--import", gguf, "--model", "other").stdout
    os.truncate(weights / "model.safetensors", 3000)
    assert "cut short" in machine("setup", "--import", weights, "--model", "broken").stderr
    assert (names(machine), unused_blobs(home)) == (["other:latest", "tiny-model:latest"], [])


def test_a_download_goes_on_where_it_stopped(real_ollama, machine, hub):
    machine("setup", "--only", "server")
    command = ("setup", "--yes", "--model", "some/model")
    cut = machine(*command, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000)))
    assert cut.returncode == 1 and "where it stopped" in cut.stderr
    assert "model: some/model" in machine(*command).stdout
    assert hub.ranges == [20_000]


def test_a_damaged_download_is_not_imported(machine, library, hub):
    hub.damaged = True
    done = machine("setup", "--yes", "--host", library.url, "--model", "some/model")
    assert done.returncode == 1 and "damaged" in done.stderr
    assert not [path for _, path in library.seen if "blobs" in path or "create" in path]


def test_with_no_source_at_all_the_error_points_to_import(machine, library):
    library.ending = {"error": 'pull model manifest: Get "https://...": dial tcp: no such host'}
    done = machine("setup", "--yes", "--host", library.url)
    assert done.returncode == 1 and "--import" in done.stderr.splitlines()[-1]


def test_only_a_models_own_files_are_uploaded(weights):
    (weights / "notes.json").write_text("{}")
    assert sorted(model_files(weights / "model.safetensors")) == ["config.json", "model.safetensors", "tokenizer.json"]


def test_every_part_of_a_split_gguf_is_uploaded(tmp_path):
    parts = ["big-00001-of-00002.gguf", "big-00002-of-00002.gguf"]
    for name in [*parts, "other.gguf", "big-q4-00001-of-00002.gguf"]:
        (tmp_path / name).write_bytes(b"GGUF")
    assert list(model_files(tmp_path / parts[0])) == parts
    assert name_for(tmp_path / parts[0]) == "big"


@pytest.mark.parametrize("name", ["config.json", "tokenizer.json", "model.safetensors"])
def test_a_missing_file_is_named(weights, name):
    (weights / name).unlink()
    with pytest.raises(UsageError, match=name.partition(".")[2]):
        model_files(weights)


def test_only_a_fresh_copy_of_the_same_size_counts_as_a_twin(tmp_path):
    blobs = {letter: tmp_path / f"sha256-{letter * 64}" for letter in "abcd"}
    for blob, size in zip(blobs.values(), [100_000, 100_032, 90_000, 100_000], strict=True):
        blob.write_bytes(bytes(size))
    os.utime(blobs["d"], (0, 0))
    assert sorted(_twins(blobs["a"], since=1)) == [f"sha256:{letter * 64}" for letter in "ab"]


def gguf(pre_tokenizer, tokens, data):
    def string(text):
        return struct.pack("<Q", len(text.encode())) + text.encode()

    header = b"GGUF" + struct.pack("<IQQ", 3, 1, 3) + string("llama.block_count") + struct.pack("<II", 4, 1)
    header += string("tokenizer.ggml.pre") + struct.pack("<I", 8) + string(pre_tokenizer)
    header += string("tokenizer.ggml.tokens") + struct.pack("<IIQ", 9, 8, len(tokens)) + b"".join(map(string, tokens))
    header += string("weight") + struct.pack("<IQQIQ", 2, 1, len(data), 0, 0)
    return header + bytes(-len(header) % 32) + data


@given(st.lists(st.text(max_size=40), max_size=4), st.binary(min_size=1), st.sampled_from(["smollm", "gpt-2"]))
def test_renaming_the_pre_tokenizer_keeps_the_tensors_aligned(tmp_path_factory, tokens, data, name):
    path = tmp_path_factory.getbasetemp() / "model.gguf"
    path.write_bytes(gguf("default", tokens, data))
    assert b"".join(with_pre_tokenizer(path, name)) == gguf(name, tokens, data)
