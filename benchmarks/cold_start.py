"""Times any agent from its start to the end of the model's first reply, with the model not yet loaded.

    python benchmarks/cold_start.py --host URL --model NAME --port 11600 -- COMMAND...

COMMAND must send its requests to 127.0.0.1:PORT, where they are passed on to the Ollama at URL.
"""

import argparse
import json
import os
import re
import signal
import subprocess
import threading
import time
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from queue import Empty, Queue

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
parser.add_argument("--host", default="http://127.0.0.1:11434")
parser.add_argument("--model", required=True)
parser.add_argument("--port", type=int, default=11600)
parser.add_argument("--seconds", type=float, default=120)
parser.add_argument("command", nargs="+")
options = parser.parse_args()
first_replies = Queue()


def ollama(method, path, body):
    connection = HTTPConnection(options.host.removeprefix("http://"))
    connection.request(method, path, body)
    response = connection.getresponse()
    return response.status, response.getheader("Content-Type"), response.read()


class Relay(BaseHTTPRequestHandler):
    def do_POST(self):
        status, kind, body = ollama(self.command, self.path, self.rfile.read(int(self.headers["Content-Length"] or 0)))
        if "/chat" in self.path:
            first_replies.put((time.perf_counter(), body.decode()))
            threading.Event().wait()  # the agent is ended before it can act on the reply
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_POST

    def log_message(self, *args):
        pass


ollama("POST", "/api/chat", json.dumps({"model": options.model, "messages": [], "keep_alive": 0}))
time.sleep(2)
threading.Thread(target=ThreadingHTTPServer(("127.0.0.1", options.port), Relay).serve_forever, daemon=True).start()
started = time.perf_counter()
agent = subprocess.Popen(options.command, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, start_new_session=True)
try:
    ended, reply = first_replies.get(timeout=options.seconds)
except Empty:
    raise SystemExit(f"No reply within {options.seconds:g} s.") from None
finally:
    os.killpg(agent.pid, signal.SIGKILL)
text = "".join(re.findall(r'"content":"((?:[^"\\]|\\.)*)"', reply))
tokens = re.search(r'"(?:prompt_eval_count|prompt_tokens)":(\d+)', reply)
called = '"tool_calls"' in reply or '\\"tool\\"' in text
print("| Seconds | Prompt tokens | The reply is a call |\n|--:|--:|---|")
print(f"| {ended - started:.1f} | {tokens[1] if tokens else '?'} | {'yes' if called else 'no'} |")
