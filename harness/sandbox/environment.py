"""The variables that a command starts with."""

import os
import re
from fnmatch import fnmatchcase
from functools import lru_cache

from harness.redact.values import is_secret_variable

# Each would make the shell run, or read a line as, something other than what the rules judged.
_SHELL_STATE = {"BASH_ENV", "ENV", "SHELLOPTS", "BASHOPTS", "PROMPT_COMMAND", "PS4", "CDPATH", "GLOBIGNORE", "IFS"}
_SHELL_STATE |= {"POSIXLY_CORRECT", "BASH_COMPAT", "OLDPWD", "PWD"}
# Each names something of the host's that is not there in the sandbox.
_HOST_ONLY = {"DISPLAY", "WAYLAND_DISPLAY", "XAUTHORITY", "DOCKER_HOST", "TMUX", "TMP", "TEMP", "KRB5CCNAME"}
_HOST_ONLY |= {"GIT_CONFIG_GLOBAL", "GIT_ASKPASS", "GNUPGHOME", "CARGO_HOME", "WSL_INTEROP", "GOCACHE", "GOMODCACHE"}
_HOST_ONLY |= {"UV_CACHE_DIR", "PIP_CACHE_DIR", "PIP_CONFIG_FILE", "NPM_CONFIG_CACHE", "NPM_CONFIG_USERCONFIG"}
_HOST_ONLY |= {"HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY", "FTP_PROXY", "PRE_COMMIT_HOME"}
_HOST_ONLY_PREFIXES = ("XDG_", "DBUS_", "SSH_", "GPG_", "VSCODE_")

_UNATTENDED = {
    **dict.fromkeys(("PAGER", "GIT_PAGER", "MANPAGER"), "cat"),
    **dict.fromkeys(("EDITOR", "VISUAL", "GIT_EDITOR", "GIT_SEQUENCE_EDITOR"), "true"),
    "GIT_TERMINAL_PROMPT": "0",
    "NO_COLOR": "1",
    "TERM": "dumb",
}
# Or a plain `npm test` would ask the user about a host.
_NO_CALLS_HOME = {
    "npm_config_update_notifier": "false",
    **dict.fromkeys(("PIP_DISABLE_PIP_VERSION_CHECK", "NO_UPDATE_NOTIFIER", "CHECKPOINT_DISABLE", "DO_NOT_TRACK"), "1"),
    **dict.fromkeys(("NEXT_TELEMETRY_DISABLED", "DOTNET_CLI_TELEMETRY_OPTOUT"), "1"),
}


def is_withheld(name: str, value: str) -> bool:
    # Git's numbered settings are called KEY, and git refuses to start if one is missing.
    return not name.startswith("GIT_CONFIG_KEY_") and name != "SSH_AUTH_SOCK" and is_secret_variable(name, value)


def scrubbed(granted: tuple[str, ...] = (), *, confined: bool = False) -> dict[str, str]:
    return dict(_scrubbed(tuple(os.environ.items()), granted, confined))


@lru_cache(maxsize=4)
def _scrubbed(variables: tuple[tuple[str, str], ...], granted: tuple[str, ...], confined: bool) -> dict[str, str]:
    kept = {
        name: value
        for name, value in variables
        if name not in _SHELL_STATE and not name.startswith("BASH_FUNC_") and not value.startswith("() {")
        if any(fnmatchcase(name, pattern) for pattern in granted)
        or not (is_withheld(name, value) or (confined and _is_host_only(name)))
    }
    for name, value in variables:
        if name not in kept and re.search(r"(?i)(index(_url)?|registry|goproxy)$", name):
            address = without_login(value)
            kept |= {} if is_withheld(name, address) else {name: address}
    if confined or not all(f"GIT_CONFIG_VALUE_{n}" in kept for n in range(_git_setting_count(kept))):
        # They may carry a token, as CI systems pass one.
        kept = {name: value for name, value in kept.items() if not _is_git_setting(name)}
    return kept | _UNATTENDED | (_NO_CALLS_HOME if confined else {})


def without_login(text: str) -> str:
    return re.sub(r"(://)[^/\s]+@", r"\1", text)


def through_proxy(port: int) -> dict[str, str]:
    url, direct = f"http://127.0.0.1:{port}", "localhost,127.0.0.1,::1,0.0.0.0"
    lower = {"http_proxy": url, "https_proxy": url, "no_proxy": direct}
    return lower | {name.upper(): value for name, value in lower.items()} | {"NODE_USE_ENV_PROXY": "1"}


def _is_host_only(name: str) -> bool:
    return name.upper() in _HOST_ONLY or name.startswith(_HOST_ONLY_PREFIXES)


def _is_git_setting(name: str) -> bool:
    return name.startswith(("GIT_CONFIG_COUNT", "GIT_CONFIG_KEY_", "GIT_CONFIG_VALUE_"))


def _git_setting_count(env: dict[str, str]) -> int:
    return sum(name.startswith("GIT_CONFIG_KEY_") for name in env)
