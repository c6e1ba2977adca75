"""What programs do. One that is not listed is a command whose operands may be files."""

from dataclasses import replace
from functools import partial

from harness.shell.options import Program

_reader = partial(Program, "read", True)
_lister = partial(Program, "list", True)
_printer = partial(Program, "text", True)

_FORCE = "--force=-f --recursive=-r -R=-r --verbose=-v"
OTHER = Program(aliases="--force=-f --recursive=-r --global=-g --yes=-y --all=-a --quiet=-q")
_CONTEXT = "-A -B -C -m --after-context --before-context --context --max-count -e --regexp"
_GREP = Program(
    "text read",
    True,
    text=f"{_CONTEXT} -d -D --directories --devices --include --exclude --exclude-dir --label",
    reads="-f --file --exclude-from",
    first="-e --regexp -f --file",
    selects="--include",
    recursive="-r -R -d --recursive --dereference-recursive --directories",
)
_AWK = Program(
    "script read", True, text="-F -v", reads="-f --file", first="-f --file", only="-F -v --posix", stops=True
)
_COPY = Program(
    "read",
    True,
    text="-t --target-directory -S --suffix",
    unsafe="-s -l -b -S --symbolic-link --link --backup --suffix --parents --exchange",
    aliases=f"{_FORCE} --target-directory=-t --no-target-directory=-T",
)
_PYTEST = Program(text="-k -m -W --deselect --ignore --ignore-glob")
_PYTHON = Program(text="-c -W -X")

PROGRAMS: dict[str, Program] = {
    **dict.fromkeys(["cat", "rev", "cmp", "comm", "sum", "tsort", "pr", "bc", "who", "users"], _reader()),
    **dict.fromkeys(["zcat", "bzcat", "xzcat"], _reader(only="-f -q")),
    **dict.fromkeys(
        ["cksum", "shasum", "b2sum", "md5sum", *(f"sha{bits}sum" for bits in (1, 224, 256, 384, 512))],
        _reader(text="-a -l", unsafe="-c --check"),
    ),
    **dict.fromkeys(["sdiff", "diff3"], _reader(text="-w", only="-w -s -l -i -b -B -m -A", recursive="always")),
    # These take more arguments from @file, even where a flag's value is due.
    **dict.fromkeys(["nm", "objdump", "size", "readelf", "strings"], _reader(unsafe="--plugin", unsafe_operand="@.*")),
    **dict.fromkeys(
        ["cloc", "tokei"],
        _reader(
            text="-t -e --exclude --exclude-dir --include-lang",
            only="-t -e --exclude --exclude-dir --include-lang --by-file --files --json --quiet",
            unsafe_operand=r"\+.*",  # to Perl, +out=x is a flag
            recursive="always",
        ),
    ),
    **dict.fromkeys(["head", "tail"], _reader(text="-n -c --lines --bytes")),
    **dict.fromkeys(["base64", "base32", "basenc"], _reader(text="-w", edits="-o --output")),
    **dict.fromkeys(["fold", "fmt"], _reader(text="-w")),
    **dict.fromkeys(["expand", "unexpand"], _reader(text="-t")),
    **dict.fromkeys(["grep", "egrep", "fgrep"], _GREP),
    **dict.fromkeys(["awk", "gawk", "mawk", "nawk"], _AWK),
    **dict.fromkeys(["less", "more"], _reader(only="-N -R -S -F -X -n", unsafe_operand=r"\+.*")),
    "iconv": _reader(text="-f -t --from-code --to-code", edits="-o --output"),
    "zgrep": replace(_GREP, only=f"{_CONTEXT} -a -c -h -i -l -n -o -v -w -E -F -H"),
    "zipinfo": Program("read text", True),
    "shuf": _reader(text="-n -i --head-count --input-range", reads="--random-source", edits="-o --output"),
    "tac": _reader(text="-s"),
    "nl": _reader(text="-b -d -f -h -i -l -n -s -v -w"),
    "wc": _reader(reads="--files0-from", unsafe="--files0-from"),
    "cut": _reader(text="-b -c -d -f --delimiter --fields --characters"),
    "paste": _reader(text="-d"),
    "join": _reader(text="-t -1 -2 -j -o -e -a -v"),
    "column": _reader(text="-s -c -o"),
    "od": _reader(text="-A -j -N -t"),
    "hexdump": _reader(text="-n -s -e", reads="-f"),
    "file": _reader(unsafe="-C --compile -f --files-from -m --magic-file"),
    "xxd": Program("read edit", True, text="-l -s -c -g", only="-l -s -c -g -p -b -u -i -r"),
    "uniq": Program("read edit", True, text="-f -s -w"),
    "diff": _reader(text="-U -C -I -x --exclude --label", reads="-X --from-file --to-file", recursive="always"),
    "sort": _reader(
        text="-k -t -S --key --field-separator",
        reads="--random-source --files0-from",
        edits="-o --output",
        unsafe="--compress-program --files0-from -T --temporary-directory",
    ),
    "rg": replace(
        _GREP,
        text=f"{_CONTEXT} -g --glob --iglob -t --type -T --type-not -r --replace -M -j -d --max-depth --sort --color",
        reads="-f --file --ignore-file",
        first="-e --regexp -f --file --files",
        selects="-g --glob --iglob",
        unsafe="--pre --hostname-bin -z --search-zip",
        recursive="always",
    ),
    "fd": Program(
        "text list",
        True,
        text="-e -t -d -E --extension --type --max-depth --exclude",
        reads="--search-path --base-directory --ignore-file",
        unsafe="-x -X --exec --exec-batch",
    ),
    "jq": Program(
        "text read",
        True,
        text="--indent",
        reads="-f --from-file",
        first="-f --from-file",
        unsafe="-L --run-tests",
        unsafe_operand=r'.*\b(import|include)\s*".*',
    ),
    "yq": Program(
        "guess read",
        True,
        text="-o -p -I --output-format --input-format --indent",
        only="-o -p -I -r -e -C -M -N -P -y -c --output-format --input-format --indent --prettyPrint --no-colors",
        unsafe_operand=r'.*(\b(load\w*|eval|system|import|include)\s*[("]|\x00).*',
    ),
    "bat": _reader(text="-l -r --style --line-range", only="-l -r -n -p -A --style --line-range --plain --number"),
    "sed": Program(
        "script read",
        True,
        text="-e --expression -l",
        reads="-f --file",
        attached="-i --in-place",
        first="-e --expression -f --file",
        unsafe="-f --file -I",
        in_place="-i --in-place",
        aliases="--in-place=-i",
    ),
    "ls": _lister(text="-I --ignore --hide"),
    "tree": _lister(text="-L -I -P", edits="-o", unsafe="-R --fromfile"),
    "du": _lister(text="-d --max-depth --exclude", reads="-X --exclude-from", unsafe="--files0-from"),
    "stat": _lister(text="-c --format --printf"),
    **dict.fromkeys(["realpath", "readlink"], _lister()),
    **dict.fromkeys(
        [
            *("echo", "printf", "true", "false", ":", "pwd", "basename", "dirname", "tr", "seq", "expr", "sleep"),
            *("which", "type", "whoami", "id", "groups", "uname", "arch", "nproc", "uptime", "df", "free", "tty"),
            *("printenv", "locale", "getconf", "yes", "cal", "wait", "jobs", "clear", "pgrep"),
            *(
                "whereis",
                "numfmt",
                "lscpu",
                "factor",
                "logname",
                "pidof",
                "vmstat",
                "lsb_release",
                "sw_vers",
            ),
        ],
        _printer(),
    ),
    "ps": _printer(text="-o -p -u -C", unsafe="-E", unsafe_operand="[a-z]*e[a-z]*"),
    "date": _printer(
        text="-d --date", reads="-f --file -r --reference", attached="-I", unsafe="-s --set", unsafe_operand="[^+].*"
    ),
    "hostname": _printer(only="-f -s -d -i -I", unsafe_operand=".*"),
    "cargo": replace(OTHER, operands="text", reads="--manifest-path --path --config"),
    "tee": Program("edit", True),
    "touch": Program("edit", True, text="-d -t --date", reads="-r --reference"),
    "mkdir": Program("edit", True, text="-m --mode"),
    "cp": _COPY,
    "mv": _COPY,
    **dict.fromkeys(["rm", "rmdir", "unlink", "shred"], Program("change", aliases=_FORCE)),
    **dict.fromkeys(["chmod", "chown", "chgrp"], Program("change", aliases="--recursive=-R")),
    "ln": Program("guess change", aliases="--symbolic=-s --force=-f"),
    "truncate": Program("change", text="-s --size", reads="-r"),
    "perl": Program(text="-e -E", attached="-i -M -I", in_place="-i"),
    "node": Program(text="-e -p --eval --print"),
    **dict.fromkeys(["python", "python3"], _PYTHON),
    "pytest": _PYTEST,
    "make": Program(reads="-C -f --directory --file --makefile", aliases="--dry-run=-n"),
    **dict.fromkeys(["source", "."], Program("read guess", stops=True)),
    "curl": replace(OTHER, text="-H -X --header --request"),
}

_HISTORY = Program(
    "read",
    True,
    text="-n -S -G -L --grep --author --since --until --skip --max-count",
    reads="-O",
    edits="--output",
    unsafe="--ext-diff --show-signature",
)
_LISTING = "-l --list -a --all -r --remotes -v --verbose --show-current --color --no-color -i --ignore-case --column"
_LISTING += " -q --quiet --abbrev --no-abbrev --no-column --omit-empty"
_REFS = "--contains --no-contains --merged --no-merged --points-at"
_MESSAGE = Program(text="-m --message --author --date --trailer", reads="-F --file -t --template --pathspec-from-file")

GIT_ITSELF = Program(
    text="-C -c --git-dir --work-tree --namespace --config-env",
    only="-C -c -P --no-pager --no-optional-locks --literal-pathspecs --version -v",
    stops=True,
)
GIT: dict[str, Program] = {
    **dict.fromkeys(["log", "show", "diff", "whatchanged", "rev-list", "diff-tree", "diff-index"], _HISTORY),
    **dict.fromkeys(["diff-files", "range-diff", "reflog show", "stash list", "stash show"], _HISTORY),
    "reflog": replace(_HISTORY, unsafe_operand="expire|delete|drop|write"),
    "shortlog": replace(_HISTORY, text=""),
    **dict.fromkeys(["status", "ls-tree", "verify-pack"], _lister()),
    "ls-files": _lister(text="-x --exclude", reads="-X --exclude-from"),
    **dict.fromkeys(
        [
            *("rev-parse", "describe", "merge-base", "show-ref", "for-each-ref", "name-rev", "count-objects"),
            *("check-ignore", "check-attr", "cherry", "show-branch", "version", "worktree list", "remote get-url"),
            *("config get", "config list", "submodule status", "notes list", "notes show", "bisect log"),
            *("var", "check-ref-format", "check-mailmap", "patch-id", "sparse-checkout list"),
        ],
        _printer(reads="-f --file"),
    ),
    "cat-file": _reader(unsafe="--filters --textconv --batch --batch-command"),
    **dict.fromkeys(
        ["blame", "annotate"], _reader(text="-L", reads="-S --contents --ignore-revs-file", edits="--output")
    ),
    "grep": replace(_GREP, text=_CONTEXT, unsafe="-O --open-files-in-pager", recursive="always"),
    "branch": _printer(
        text="--sort --format", only=f"{_LISTING} {_REFS} --sort --format", aliases="--delete=-d --force=-f --move=-m"
    ),
    "tag": _printer(
        text="--sort --format -m", attached="-n", reads="-F", only=f"-l --list -n -i {_REFS} --sort --format"
    ),
    "symbolic-ref": _printer(only="--short -q --quiet"),
    "remote": _printer(only="-v --verbose"),
    "config": _printer(
        reads="-f --file",
        only="--get --get-all --get-regexp -l --list --local --global --system --show-origin --show-scope --name-only"
        " --bool --int --type -z",
        unsafe_operand="edit",
    ),
    "commit": replace(_MESSAGE, attached="-u -S", aliases="--no-verify=-n --all=-a --message=-m --amend=--amend"),
    **dict.fromkeys(["merge", "stash", "stash push", "notes"], _MESSAGE),
    "push": Program("text", text="-o --push-option", aliases="--force=-f --delete=-d --set-upstream=-u --dry-run=-n"),
    "reset": Program(aliases="--hard=--hard"),
    "clean": Program(text="-e --exclude", aliases="--force=-f --dry-run=-n"),
    **dict.fromkeys(["rm", "mv", "restore"], Program("change", text="-s --source", aliases=_FORCE)),
    "checkout": Program("change", text="-b -B", aliases=_FORCE),
}
# How many operands these take while they only show something, and the flags that lift the bound.
GIT_SHOWS = {
    "branch": (0, f"-l --list {_REFS}"),
    "tag": (0, f"-l --list {_REFS}"),
    "remote": (0, ""),
    "symbolic-ref": (1, ""),
    "config": (1, "--get --get-all --get-regexp"),
}

# These also look for an archive under its name with a suffix added.
IMPLIED_SUFFIXES = {
    **dict.fromkeys(["gzip", "gunzip", "zcat", "zgrep"], (".gz", ".z", "-z", ".Z")),
    **dict.fromkeys(["unzip", "zipinfo"], (".zip", ".ZIP")),
}

# In a program that is not listed, the value of one of these is a pattern or a message, wherever it stands.
PATTERN_FLAGS = r"--?(grep|filter|run|match|message|(extend-)?(exclude|ignore)(-\w+)?|test-?[nN]ame-?[pP]attern)"
NAME_FILTERS = dict.fromkeys(["npm", "pnpm", "yarn", "bun", "jest", "vitest", "mocha"], "-t -g")
