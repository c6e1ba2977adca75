"""Nesting a line's commands. bashlex is the grammar; it sees each command as one plain word."""

from collections.abc import Iterator
from typing import Any

from harness.shell.syntax import BadSyntax, Chain, Command, Compound, Node

Token = Command | str
_JOINERS = (";", "&", "&&", "||", "|", "|&")


def build(tokens: list[Token]) -> Node:
    tokens = _without_newlines(tokens)
    commands, operators = tokens[::2], tokens[1::2]
    # Commands that only alternate with operators have nothing to nest, which spares most lines bashlex's import.
    if len(commands) == len(operators) and all(each in _JOINERS for each in operators):
        links: list[tuple[Node, str]] = [
            (command, str(operator))
            for command, operator in zip(commands, operators, strict=True)
            if isinstance(command, Command)
        ]
        if len(links) == len(commands) and operators[-1:] in ([], [";"], ["&"]):
            return Chain(links)
    return parse(tokens)


def parse(tokens: list[Token]) -> Node:
    import bashlex

    commands = iter([token for token in tokens if isinstance(token, Command)])
    try:
        (tree,) = bashlex.parse(" ".join(token if isinstance(token, str) else "c" for token in tokens))
    except Exception:  # bashlex raises all kinds on bad input
        raise BadSyntax("its operators, brackets or keywords do not fit together") from None
    node = _convert(tree, commands)
    if next(commands, None):
        raise BadSyntax("part of it was not understood")
    return node


def _without_newlines(tokens: list[Token]) -> list[Token]:
    """A newline ends a command, as `;` does, and means nothing elsewhere. bashlex mishandles it in loops."""
    result: list[Token] = []
    for token in [*tokens, "\n"]:
        ended = result and (isinstance(result[-1], Command) or result[-1] in ("fi", "done", "}", ")"))
        if ended and token in ("\n", "then", "do", "done", "fi", "else", "elif", "}"):
            result.append(";")
        if token != "\n":
            result.append(token)
    return result


def _convert(node: Any, commands: Iterator[Command]) -> Node:
    if node.kind == "command":
        if len(node.parts) != 1 or node.parts[0].word != "c":
            raise BadSyntax("a word stands where an operator should")
        return next(commands)
    if node.kind == "function":
        return Compound("function", [next(commands), _convert(node.body, commands)])
    if node.kind == "compound":
        first = node.list[0]
        kind, parts = (first.word, node.list) if first.kind == "reservedword" else (first.kind, first.parts)
        children = [_convert(part, commands) for part in _without_keywords(parts)]
        return Compound(kind, children, next(commands) if node.redirects else None)
    links: list[tuple[Node, str]] = []
    for part in _without_keywords(node.parts):
        if part.kind in ("operator", "pipe"):
            links[-1] = links[-1][0], part.op if part.kind == "operator" else part.pipe
        else:
            links.append((_convert(part, commands), ";"))
    return Compound("!", [Chain(links)]) if node.parts[0].kind == "reservedword" else Chain(links)


def _without_keywords(parts: list[Any]) -> Iterator[Any]:
    for part in parts:
        if part.kind != "reservedword":
            yield part
        elif isinstance(part.word, list):  # where bashlex puts a second elif
            yield from _without_keywords(part.word)
