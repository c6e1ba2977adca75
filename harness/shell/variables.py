"""What particular variables mean to bash, and to the programs that it starts."""

import re

# These never change which code a program runs.
HARMLESS = re.compile(
    r"CI|DEBUG|VERBOSE|LOG_?LEVEL|TZ|LANG|LANGUAGE|LC_\w+|PORT|(NODE|APP|RAILS|RACK|MIX|FLASK)_ENV"
    r"|(COLOR)?TERM|COLUMNS|LINES|NO_COLOR|FORCE_COLOR|CLICOLOR(_FORCE)?|PY_COLORS|TQDM_DISABLE"
    r"|RUST_(BACKTRACE|LOG|TEST_THREADS|TEST_NOCAPTURE)|CARGO_(TERM_COLOR|INCREMENTAL|BUILD_JOBS|NET_OFFLINE)"
    r"|CGO_ENABLED|GOOS|GOARCH|GOMAXPROCS|NODE_NO_WARNINGS|OMP_NUM_THREADS|CUDA_VISIBLE_DEVICES"
    r"|PYTHON(UNBUFFERED|DONTWRITEBYTECODE|HASHSEED|IOENCODING|UTF8|FAULTHANDLER|DEVMODE)"
    r"|PYTEST_DISABLE_PLUGIN_AUTOLOAD|GIT_(AUTHOR|COMMITTER)_(NAME|EMAIL|DATE)|GIT_TERMINAL_PROMPT|GIT_OPTIONAL_LOCKS"
)
HARMLESS_VALUES = {
    "PAGER": ("", "cat"),
    "GIT_PAGER": ("", "cat"),
    "GIT_EDITOR": ("true", ":"),
    "PYTHONWARNINGS": ("error", "ignore", "default", "always"),
    "MPLBACKEND": ("Agg", "agg"),
}
# These count without `export`: the shell itself reads them, or the sandbox has exported them already.
ALWAYS_EXPORTED = re.compile(
    r"\w*PATH|HOME|ENV|SHELL\w*|BASH\w*|EXECIGNORE|POSIXLY_CORRECT|PS4|TMPDIR|(LD|DYLD|GIT|XDG)_\w+|(?i:\w+_proxy)"
)
# bash changes these by itself, whatever the line gives them.
KEPT_BY_BASH = re.compile(r"_|BASH\w*|REPLY|LINENO|SECONDS|EPOCH\w+|S?RANDOM|HISTCMD|FUNCNAME|GROUPS|PIPESTATUS")
# The line itself, or what it read, decides these, with no assignment to show it.
SET_BY_THE_LINE = re.compile(r"_|BASH\w*|REPLY|OPTARG|MAPFILE|FUNCNAME|DIRSTACK|(OLD)?PWD")
# bash evaluates what these are given: as arithmetic, or as a prompt or a path with substitutions.
EVALUATED = ("RANDOM", "SRANDOM", "SECONDS", "OPTIND", "HISTCMD", "BASHPID", "LINENO", "PS4", "BASH_ENV")
