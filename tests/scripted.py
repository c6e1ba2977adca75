"""A model server on loopback that speaks Ollama's protocol and replies from a script."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def call(tool, **arguments):
    return {"tool_calls": [{"function": {"name": tool, "arguments": arguments}}]}


class ScriptedModel(ThreadingHTTPServer):
    """Each reply is a string (an answer), a message such as `call(...)`, or a function that takes the handler."""

    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.flags = ["--host", self.url, "--model", "m"]
        self.replies = []
        self.requests = []
        self.warm_ups = []
        self.show = {
            "capabilities": ["completion", "tools"],
            "details": {"family": "llama", "parameter_size": "8.2B"},
            "model_info": {
                "general.architecture": "llama",
                "general.parameter_count": 8_200_000_000,
                "llama.context_length": 131072,
            },
        }
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def script(self, *replies):
        self.replies = list(replies)
        return self

    @property
    def tool_results(self):
        """What the model had been told by its last request."""
        return [message["content"] for message in self.requests[-1]["messages"] if message["role"] == "tool"]

    def handle_error(self, request, client_address):
        """Clients hang up when they are interrupted."""


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        server = self.server
        self.body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
        if self.path != "/api/chat":
            pages = {
                "/api/show": server.show,
                "/api/version": {"version": "0.24.0"},
                "/api/tags": {"models": [{"name": "m", "model": "m", "size": 5 * 10**9, **server.show}]},
            }
            return self.send(200 if self.path in pages else 404, pages.get(self.path, {"error": "not found"}))
        if self.body.get("options", {}).get("num_predict") == 1 or not self.body["messages"]:
            server.warm_ups.append(self.body)
            return self.reply("")
        server.requests.append(self.body)
        reply = server.replies.pop(0) if server.replies else "done"
        return reply(self) if callable(reply) else self.reply(reply)

    do_GET = do_POST

    def reply(self, message, done_reason="stop"):
        message = {"content": message} if isinstance(message, str) else message
        counts = {"prompt_eval_count": len(json.dumps(self.body)) // 4, "eval_count": 10}
        self.send(
            200,
            {"message": {"role": "assistant", "content": "", **message}, "done": False},
            {"message": {"role": "assistant", "content": ""}, "done": True, "done_reason": done_reason, **counts},
        )

    def send(self, status, *lines):
        body = "".join(json.dumps(line) + "\n" for line in lines).encode()
        self.wfile.write(f"HTTP/1.1 {status} -\r\nContent-Length: {len(body)}\r\n\r\n".encode() + body)

    def log_message(self, *args):
        pass
