#!/usr/bin/env python3
"""Answers harness's asks with two buttons in Telegram. Copy it out of the workspace, then:

    export TELEGRAM_BOT_TOKEN=123:abc    # from @BotFather
    export TELEGRAM_USER_IDS=111,222     # who may answer; each must have sent the bot /start
    harness run --approver ~/bin/telegram_approver.py "..."

Commands and diffs go to Telegram's servers. TELEGRAM_API_URL names another Bot API server.
Exit 0 approves, and what is printed goes to the model. It needs only the standard library.
"""

import fcntl
import json
import os
import secrets
import sys
import time
import urllib.error
import urllib.request
from contextlib import suppress
from pathlib import Path

MESSAGE_LIMIT = 4000  # Telegram takes 4,096 UTF-16 units, and the outcome is added later
MOST_MESSAGES = 5


class Refusal(Exception):
    pass


def api(method: str, **fields):
    base = os.environ.get("TELEGRAM_API_URL", "https://api.telegram.org").rstrip("/")
    url = f"{base}/bot{os.environ['TELEGRAM_BOT_TOKEN'].strip()}/{method}"
    try:
        request = urllib.request.Request(url, json.dumps(fields).encode(), {"Content-Type": "application/json"})
        with urllib.request.urlopen(request, timeout=fields.get("timeout", 0) + 10) as response:
            return json.load(response)["result"]
    except urllib.error.HTTPError as error:
        cures = {401: "check the token", 403: "send the bot /start", 409: "another program is using this bot"}
        raise Refusal(f"Telegram refused {method} ({error.code}): {cures.get(error.code, error.reason)}.") from None
    except Exception as error:  # its text may hold the URL, and so the token
        raise Refusal(f"Telegram did not answer {method} ({type(error).__name__}).") from None


def pages(ask: dict) -> list[str]:
    """The whole ask, with invisible characters spelled out. Nobody should approve what they could not read."""
    text = f"Allow {ask['tool']} in {ask['workspace']}?\n\n{ask['input']}\n\nWhy: {ask['reason']}\n\n{ask['diff']}"
    text = "".join(c if c.isprintable() or c in "\n\t" else ascii(c)[1:-1] for c in text.strip())
    step = MESSAGE_LIMIT if max(text) <= "\uffff" else MESSAGE_LIMIT // 2
    if len(text) > step * MOST_MESSAGES:
        raise Refusal("This is too long to show in Telegram. Make the change in smaller steps.")
    return [page for start in range(0, len(text), step) if (page := text[start : start + step]).strip()]


def send(user: int, texts: list[str], nonce: str) -> dict:
    buttons = [[{"text": word, "callback_data": f"{word}:{nonce}"} for word in ("Approve", "Refuse")]]
    plain = {"chat_id": user, "link_preview_options": {"is_disabled": True}}
    for text in texts[:-1]:
        api("sendMessage", text=text, **plain)
    message = api("sendMessage", text=texts[-1], reply_markup={"inline_keyboard": buttons}, **plain)
    return {"message_id": message["message_id"], **plain}


def wait_for_press(users: list[int], nonce: str, deadline: float) -> str:
    offset = 0
    while (left := deadline - time.monotonic()) > 0:
        for update in api("getUpdates", offset=offset, timeout=int(min(left, 25)), allowed_updates=["callback_query"]):
            offset = update["update_id"] + 1
            if press := update.get("callback_query"):
                word, _, its_nonce = press.get("data", "").partition(":")
                counts = its_nonce == nonce and press["from"]["id"] in users
                with suppress(Refusal):  # an old press can no longer be answered
                    api("answerCallbackQuery", callback_query_id=press["id"], text="" if counts else "Not counted.")
                if counts:
                    return "Approved." if word == "Approve" else "Refused."
        time.sleep(0.1)
    return "Nobody answered in time."


def main() -> None:
    ids = os.environ.get("TELEGRAM_USER_IDS", "").replace(",", " ").split()
    if not (os.environ.get("TELEGRAM_BOT_TOKEN") and ids and all(map(str.isdecimal, ids))):
        raise Refusal("Set TELEGRAM_BOT_TOKEN, and TELEGRAM_USER_IDS to numeric user ids.")
    # A little less than harness waits, to have time to take the buttons away.
    deadline = time.monotonic() + 0.9 * float(os.environ.get("HARNESS_APPROVER_TIMEOUT") or 300)
    users, nonce, texts = [int(each) for each in ids], secrets.token_hex(16), pages(json.load(sys.stdin))
    with Path(__file__).open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # Telegram allows one poller for each bot
        sent = []
        for user in users:
            try:
                sent.append(send(user, texts, nonce))
            except Refusal as problem:
                print(f"User {user}: {problem}", file=sys.stderr)
        if not sent:
            raise Refusal("Nobody could be reached in Telegram.")
        outcome = wait_for_press(users, nonce, deadline)
    for message in sent:
        with suppress(Refusal):
            api("editMessageText", text=f"{texts[-1]}\n\n{outcome}", **message)
    if outcome != "Approved.":
        raise Refusal(outcome)


if __name__ == "__main__":
    try:
        main()
    except Refusal as refusal:
        print(refusal)
        sys.exit(1)
