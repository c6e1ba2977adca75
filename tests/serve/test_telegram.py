"""The example approver, against a mock of the Bot API."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.setup.mocks import Mock

SCRIPT = Path(__file__).parents[2] / "examples/telegram_approver.py"
TOKEN = "123:not-a-real-token"


class Telegram(Mock):
    """Each press is (user, button's text), or (user, raw data)."""

    def __init__(self):
        super().__init__()
        self.presses, self.calls, self.buttons, self.status = [], [], {}, 200

    def sent(self, method):
        return [fields for name, fields in self.calls if name == method]

    def answer(self, request):
        method, fields = request.path.removeprefix(f"/bot{TOKEN}/"), json.loads(request.body)
        self.calls.append((method, fields))
        if len(fields.get("text", "").encode("utf-16-le")) > 2 * 4096:
            return request.send(400, {"ok": False})
        for row in fields.get("reply_markup", {}).get("inline_keyboard", []):
            self.buttons = {button["text"]: button["callback_data"] for button in row}
        updates = [
            {"update_id": n, "callback_query": {"id": str(n), "from": {"id": user}, "data": self.buttons.get(key, key)}}
            for n, (user, key) in enumerate(self.presses)
        ]
        result = updates[fields["offset"] :][:1] if method == "getUpdates" else {"message_id": 7}
        return request.send(self.status, {"ok": True, "result": result})

    def ask(self, text="make deploy", timeout="60"):
        env = {"TELEGRAM_API_URL": self.url, "TELEGRAM_BOT_TOKEN": TOKEN, "TELEGRAM_USER_IDS": "11, 22"}
        ask = json.dumps({"tool": "bash", "input": text, "reason": "no rule", "diff": "", "workspace": "/project"})
        env["HARNESS_APPROVER_TIMEOUT"] = timeout
        return subprocess.run([sys.executable, SCRIPT], input=ask, env=env, capture_output=True, text=True)


@pytest.fixture
def telegram():
    with Telegram() as server:
        yield server


def test_a_listed_user_approves_and_the_buttons_go(telegram):
    telegram.presses = [(22, "Approve")]
    assert telegram.ask().returncode == 0
    assert [fields["chat_id"] for fields in telegram.sent("sendMessage")] == [11, 22]
    assert [fields["text"][-9:] for fields in telegram.sent("editMessageText")] == ["Approved."] * 2
    assert len(telegram.sent("answerCallbackQuery")) == 1


def test_strangers_and_old_buttons_do_not_count(telegram):
    telegram.presses = [(99, "Approve"), (11, "Approve:an-earlier-ask"), (11, "Refuse")]
    done = telegram.ask()
    assert (done.returncode, done.stdout) == (1, "Refused.\n")


def test_silence_refuses(telegram):
    done = telegram.ask(timeout="0.2")
    assert (done.returncode, done.stdout) == (1, "Nobody answered in time.\n")


def test_a_long_command_is_shown_whole_or_not_offered(telegram):
    telegram.presses = [(11, "Approve")]
    command = "echo " + "😀" * 5000 + "\u202e; rm x"
    assert telegram.ask(command).returncode == 0
    shown = "".join(fields["text"] for fields in telegram.sent("sendMessage") if fields["chat_id"] == 11)
    assert command.replace("\u202e", "\\u202e") in shown
    telegram.calls.clear()
    assert (telegram.ask("x" * 50_000).returncode, telegram.calls) == (1, [])


def test_a_failure_refuses_and_keeps_the_token_quiet(telegram):
    telegram.status = 401
    done = telegram.ask()
    assert done.returncode == 1
    assert "check the token" in done.stderr and TOKEN not in done.stdout + done.stderr
