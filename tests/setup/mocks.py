"""Stand-ins on loopback for the services that set-up downloads from, and a model small enough to make on the spot."""

import hashlib
import io
import json
import struct
import tarfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Mock(ThreadingHTTPServer):
    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.seen = []
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def answer(self, request):
        """As a proxy, it lets nothing through."""
        request.send(502)

    def handle_error(self, request, client_address):
        """Clients hang up."""

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.seen.append((self.command, self.path))
        self.server.answer(self)

    do_POST = do_HEAD = do_CONNECT = do_GET

    def send(self, status, body=b"", **headers):
        if not isinstance(body, bytes):
            body = "\n".join(map(json.dumps, body if isinstance(body, list) else [body])).encode()
        self.send_response(status)
        for name, value in {"Content_Length": len(body), **headers}.items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def log_message(self, *args):
        pass


class Library(Mock):
    """An Ollama server whose pulls end as `ending` says."""

    def __init__(self):
        super().__init__()
        self.models = {}
        self.pulls = []
        self.version = "0.24.0"
        self.ending = {"status": "success"}

    def answer(self, request):
        name = json.loads(request.body or "{}").get("model")
        if request.path == "/api/version":
            request.send(200, {"version": self.version})
        elif request.path == "/api/tags":
            request.send(200, {"models": [{"name": name, "size": 1} for name in self.models]})
        elif request.path == "/api/show" and name in self.models:
            request.send(200, {"capabilities": self.models[name], "model_info": {"general.parameter_count": 8 * 10**9}})
        elif request.path == "/api/pull":
            self.pulls.append(name)
            if self.ending == {"status": "success"}:
                self.models[name] = ["completion", "tools"]
            steps = [{"status": "pulling", "total": 5 * 10**9, "completed": n * 10**8} for n in range(51)]
            request.send(200, [*steps, self.ending])
        else:
            request.send(404, {"error": f"model '{name}' not found"})


class Hub(Mock):
    """Hugging Face, with the same files in every repository but `nobody/...`."""

    def __init__(self, folder):
        super().__init__()
        self.files = {path.name: path.read_bytes() for path in folder.iterdir()}
        self.ranges = []
        self.damaged = False

    def answer(self, request):
        name = request.path.rpartition("/")[2]
        if "/nobody/" in request.path:
            return request.send(404, {"error": "Repository not found"})
        if request.path.startswith("/api/models/"):
            return request.send(200, {"id": name, "siblings": [{"rfilename": name} for name in self.files]})
        data = self.files[name]
        start = int(request.headers.get("Range", "bytes=0-")[6:-1])
        headers = {"ETag": hashlib.sha256(data).hexdigest(), "X_Repo_Commit": "0" * 40}
        if start:
            self.ranges.append(start)
            headers["Content_Range"] = f"bytes {start}-{len(data) - 1}/{len(data)}"
        return request.send(206 if start else 200, data[::-1] if self.damaged else data[start:], **headers)


def conda_channel(root, sizes):
    """A conda-forge in a directory. `sizes` maps (package, program) to the size that the index states."""
    folder = root / "conda-forge/noarch"
    folder.mkdir(parents=True)
    packages = {}
    for (package, program), size in sizes.items():
        index = {"name": package, "version": "1.0", "build": "0", "build_number": 0, "subdir": "noarch", "depends": []}
        paths = {"paths_version": 1, "paths": [{"_path": f"bin/{program}", "path_type": "hardlink"}]}
        files = {
            f"bin/{program}": f"#!/bin/sh\necho {package}\n",
            "info/index.json": json.dumps(index),
            "info/paths.json": json.dumps(paths),
        }
        with tarfile.open(folder / f"{package}-1.0-0.tar.bz2", "w:bz2") as archive:
            for name, text in files.items():
                entry = tarfile.TarInfo(name)
                entry.size, entry.mode = len(text), 0o755
                archive.addfile(entry, io.BytesIO(text.encode()))
        packages[f"{package}-1.0-0.tar.bz2"] = {**index, "size": size}
    (folder / "repodata.json").write_text(json.dumps({"info": {"subdir": "noarch"}, "packages": packages}))
    return root.as_uri()


def tiny_model(folder):
    """A one-layer Llama of constant weights, with SmolLM2's kind of tokenizer."""
    folder.mkdir()
    square = ["self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj", "self_attn.o_proj"]
    square += ["mlp.gate_proj", "mlp.up_proj", "mlp.down_proj"]
    shapes = {"model.embed_tokens": [32, 32], "model.norm": [32]}
    shapes |= {f"model.layers.0.{name}": [32, 32] for name in square}
    shapes |= {f"model.layers.0.{name}_layernorm": [32] for name in ("input", "post_attention")}
    header, data = {}, b""
    for name, shape in shapes.items():
        values = struct.pack("<f", 0.5) * 32 ** len(shape)
        span = [len(data), len(data) + len(values)]
        header[f"{name}.weight"] = {"dtype": "F32", "shape": shape, "data_offsets": span}
        data += values
    encoded = json.dumps(header).encode()
    (folder / "model.safetensors").write_bytes(struct.pack("<Q", len(encoded)) + encoded + data)
    sizes = {"vocab_size": 32, "hidden_size": 32, "intermediate_size": 32, "max_position_embeddings": 8192}
    config = {"architectures": ["LlamaForCausalLM"], "num_hidden_layers": 1, "num_attention_heads": 2, **sizes}
    (folder / "config.json").write_text(json.dumps(config))
    tokenizer = {
        "model": {"type": "BPE", "vocab": {chr(65 + n): n for n in range(32)}, "merges": ["A B"]},
        "pre_tokenizer": {"type": "Sequence", "pretokenizers": [{"type": "Digits"}, {"type": "ByteLevel"}]},
    }
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))
    return folder
