"""What commands see of the host with no rule: the system, and the programs that the user has installed."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress

from harness.paths import nearest, outermost, parents, within
from harness.sandbox.mounts import Kind, Mount, same

_SYSTEM = ["/usr", "/etc", "/opt", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/nix/store", "/gnu/store"]
_SYSTEM += ["/snap", "/run/current-system/sw", "/var/lib/dpkg", "/var/lib/ca-certificates", "/sys/devices/system/cpu"]
_SYSTEM += ["/System", "/Library", "/Applications", "/private/etc", "/private/var/db", "/private/var/select"]
# Root owns these, and so could read them with no capability at all.
_ROOTS_SECRETS = ["shadow", "shadow-", "ssh", "ssl/private", "pki/tls/private", "krb5.keytab", "letsencrypt", "rancher"]
_ROOTS_SECRETS += ["wireguard", "NetworkManager/system-connections", "apt/auth.conf", "apt/auth.conf.d", "kubernetes"]

_PROGRAM_DIRECTORIES = ("bin", "sbin", "shims", "condabin")
_SIGNS_OF_AN_INSTALL = ("lib", "libexec", "versions", "installs", "toolchains", "tools", "pkg", "conda-meta")
_SIGNS_OF_A_PROJECT = (".git", "package.json", "pyproject.toml", "Cargo.toml", "Gemfile", "go.mod")
# Version managers are often clones, but are not projects of the user's.
_SIGNS_OF_A_MANAGER = ("libexec", "shims", "Cellar", "nvm.sh", "bin/flutter")
_HOMES_OF_TOOLS = ["RUSTUP_HOME", "PYENV_ROOT", "NVM_DIR", "JAVA_HOME", "GOROOT", "DOTNET_ROOT", "CONDA_PREFIX"]
_HOMES_OF_TOOLS += ["VIRTUAL_ENV", "ASDF_DATA_DIR", "ANDROID_HOME", "UV_PYTHON_INSTALL_DIR"]
_CERTIFICATES = ("SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO")
_IN_HOME = (".rustup", ".local/share/uv/python", ".local/share/mise/installs", ".tool-versions", ".nvm/alias")


def system() -> list[Mount]:
    return [
        Mount(Kind.LINK, path, os.readlink(path)) if os.path.islink(path) else same(Kind.READ, path)
        for path in _SYSTEM
        if os.path.exists(path)
    ]


def system_secrets() -> list[str]:
    paths = (f"/etc/{name}" for name in _ROOTS_SECRETS)
    readable = (path for path in paths if os.access(path, os.R_OK) and not os.path.islink(path))
    return [path for path in readable if os.path.isfile(path) or os.listdir(path)] if os.geteuid() == 0 else []


def toolchains(home: str, root: str, git_hooks: str) -> set[str]:
    """Install roots, each under the name that leads to it and under its real one."""
    too_wide = {home, f"{home}/.local", f"{home}/.local/share", f"{home}/.config", f"{home}/.cache", "/", "/tmp"}
    too_wide |= {"/var", "/var/tmp", "/run", *parents(home), *parents(root), os.path.realpath(home)}
    found = [os.environ.get(name, "") for name in (*_HOMES_OF_TOOLS, *_CERTIFICATES)]
    found += [f"{home}/{name}" for name in _IN_HOME]
    found += [git_hooks, *_user_site_packages(home)]
    for directory in dict.fromkeys(map(os.path.normpath, os.get_exec_path())):
        if not os.path.isabs(directory) or _is_the_agents(directory, root):
            continue
        found.append(_install_root(directory, too_wide))
        if directory not in ("/usr/bin", "/usr/sbin", "/bin", "/sbin"):
            found += [_root_of_program(target, too_wide) for target in _link_targets(directory)]
    for environment in (*found, f"{root}/.venv", f"{root}/venv", f"{root}/env", os.environ.get("VIRTUAL_ENV", "")):
        found += _interpreter_of(environment)
    named = {os.path.normpath(path) for path in found if os.path.isabs(path) and os.path.exists(path)}
    usable = {path for path in named if os.path.realpath(path) not in too_wide and not _is_the_agents(path, root)}
    spelled = usable | set(map(os.path.realpath, usable))
    return outermost(path for path in spelled if not nearest(path, _SYSTEM) or within(path, home))


def _is_the_agents(path: str, root: str) -> bool:
    return within(path, root) or within(os.path.realpath(path), root)


def _install_root(directory: str, too_wide: set[str]) -> str:
    parent, name = os.path.split(directory)

    def has(names: tuple[str, ...]) -> bool:
        return any(os.path.exists(f"{parent}/{each}") for each in names)

    is_install = has(_SIGNS_OF_A_MANAGER) or (has(_SIGNS_OF_AN_INSTALL) and not has(_SIGNS_OF_A_PROJECT))
    return parent if name in _PROGRAM_DIRECTORIES and parent not in too_wide and is_install else directory


def _root_of_program(program: str, too_wide: set[str]) -> str:
    if "/node_modules/" in program:
        return program.partition("/node_modules/")[0] + "/node_modules"
    directory = os.path.dirname(program)
    root = _install_root(directory, too_wide)
    return program if root == directory else root


def _link_targets(directory: str) -> Iterator[str]:
    """Where pipx, uv and npm keep the programs that they link onto the PATH."""
    with suppress(OSError), os.scandir(directory) as entries:
        targets = {os.readlink(entry.path) for entry in entries if entry.is_symlink()}
        for target in {os.path.normpath(os.path.join(directory, each)) for each in targets if "/" in each}:
            yield from {target, os.path.realpath(target)}


def _interpreter_of(environment: str) -> list[str]:
    """A command can have written the link, so it is followed only to what is plainly an installed Python."""
    link, prefixes = f"{environment}/bin/python", []
    for _ in range(8):
        if not environment or not os.path.islink(link):
            break
        link = os.path.normpath(os.path.join(os.path.dirname(link), os.readlink(link)))
        prefix = os.path.dirname(os.path.dirname(link))
        with suppress(OSError):
            libraries = [name for name in os.listdir(f"{prefix}/lib") if re.match(r"(python|pypy)\d", name)]
            prefixes += [prefix for name in libraries if os.path.isfile(f"{prefix}/lib/{name}/os.py")]
    return prefixes


def _user_site_packages(home: str) -> list[str]:
    try:
        return [f"{home}/.local/lib/{name}" for name in os.listdir(f"{home}/.local/lib") if name.startswith("python")]
    except OSError:
        return []
