"""A TOML syntax error, with its line and the likely cure."""

import re

# What the faulty line holds, or what tomllib says of it, and the cure. The line is never shown: the file may be a
# link to a secret.
_CURES = (
    (r"\x00", "Remove the NUL, or save the file as UTF-8 if it is UTF-16."),
    (r"\x1b", "Remove the terminal's colour codes."),
    (r"^```", "Remove the Markdown fence."),
    (r"\r(?!$)", "Save the file with LF or CRLF line ends."),
    (r"^(<{7}|={7}|>{7})", "Resolve the merge conflict."),
    (r"[“”‘’]", 'Replace the curly quotes with straight ones (").'),
    (r"[\xa0\u200b\u3000\ufeff]", "Retype the line: it holds an invisible character."),
    (r"=\s*(?!true|false)(?i:true|false|yes|no|on|off)\s*(#.*)?$", "Write true or false, in lower case."),
    (r"^\s*(//|;)", "Start a comment with #."),
    (r"Unescaped '\\'|Invalid hex value", "Double each backslash, or put the text in single quotes."),
    (r"Cannot (overwrite|declare|redefine|mutate)", "This key or table is written twice. Merge the two."),
    (r"Unclosed array", "Put a comma after each item, and ] after the last."),
    (r"Illegal character|Unterminated string|Expected \"'\"", "Close the quotes on the same line."),
    (r"Invalid value", "Put text in quotes, and close each list with ]."),
)


def explain(error: Exception, text: str, file: str) -> str:
    if isinstance(error, RecursionError):
        return f"{file}:1: its lists or tables are nested too deeply. Check that it is the right file."
    problem, _, place = str(error).partition(" (at ")
    lines = text.rstrip().split("\n")
    found = re.match(r"line (\d+)", place)
    number = min(int(found[1]), len(lines)) if found else len(lines)
    cures = (cure for sign, cure in _CURES if re.search(sign, lines[number - 1]) or re.search(sign, problem))
    return f"{file}:{number}: not valid TOML: {problem}. {next(cures, 'Write [table] or key = value on each line.')}"
