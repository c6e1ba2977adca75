"""The private home: this workspace's caches, and the user's settings without their tokens."""

import os
import re

from harness.paths import within
from harness.sandbox.environment import without_login
from harness.sandbox.files import put, read_regular
from harness.sandbox.git.settings import GitSettings, gitconfig
from harness.sandbox.places import Places

# Each file, and the variable that may name another in its place.
_SETTINGS = {
    ".npmrc": "NPM_CONFIG_USERCONFIG",
    ".config/pip/pip.conf": "PIP_CONFIG_FILE",
    **dict.fromkeys((".pip/pip.conf", ".config/uv/uv.toml", ".config/pypoetry/config.toml", ".condarc"), ""),
    **dict.fromkeys((".yarnrc", ".yarnrc.yml", ".config/pnpm/rc", ".bunfig.toml", ".gemrc", ".config/go/env"), ""),
    **dict.fromkeys((".cargo/config.toml", ".cargo/config", ".gradle/gradle.properties", ".m2/settings.xml"), ""),
    ".config/mise/config.toml": "",
}
_MOVED_BY = {".config/": "XDG_CONFIG_HOME", ".cache/": "XDG_CACHE_HOME", ".cargo/": "CARGO_HOME"}
_MOVED_BY |= {".local/share/": "XDG_DATA_HOME"}
_SECRET_LINE = r"(?im)^.*(token|passw|passphrase|secret|_auth|authident|api[_.-]?key|credential|\bkey\b|\bpass\b).*\n?"
_SECRET_BLOCK = r"(?s)<(servers|proxies)>.*?</\1>"
_PROXY_LINE = r"(?im)^\W*(\w+[_.-])*proxy\b.*\n?"  # commands reach the user's proxy through the sandbox's own


def furnish(places: Places, root: str, settings: GitSettings) -> None:
    private, home = places.private_home, places.real_home
    for name, variable in _SETTINGS.items():
        original = os.environ.get(variable) or os.environ.get(variable.lower()) or on_host(home, name)
        text = without_tokens(read_regular(original))
        if name == ".config/pnpm/rc":
            # Left to itself, pnpm would see that it cannot link from the home, and start a store in the workspace.
            text = f"store-dir={pnpm_store(home)}\n{text}"
        if text:
            put(private, name, text)
    put(private, ".gitconfig", gitconfig(settings))
    for key, name in (("core.excludesfile", "ignore"), ("core.attributesfile", "attributes")):
        default = on_host(home, f".config/git/{name}")
        named = os.path.expanduser(dict(settings).get(key, default))
        # In the workspace, a command could have made it a link to any of the user's files.
        if text := read_regular(default if not os.path.isabs(named) or within(named, root) else named):
            put(private, f".config/git/{name}", text)
            places.users_ignores = text if name == "ignore" else places.users_ignores


def without_tokens(settings: str) -> str:
    settings = without_login(re.sub(_SECRET_BLOCK, "", settings))
    # A header stays, or the lines below it would land in the section above.
    return re.sub(_PROXY_LINE, "", re.sub(_SECRET_LINE, _header_only, settings))


def pnpm_store(home: str) -> str:
    return f"{os.environ.get('PNPM_HOME') or on_host(home, '.local/share/pnpm')}/store"


def _header_only(line: re.Match[str]) -> str:
    return line[0] if re.fullmatch(r"\[[^=]*\]\s*", line[0]) else ""


def on_host(home: str, name: str) -> str:
    for prefix, variable in _MOVED_BY.items():
        if name.startswith(prefix) and os.path.isabs(moved := os.environ.get(variable, "")):
            return f"{moved}/{name.removeprefix(prefix)}"
    return f"{home}/{name}"
