"""Reads a PostToolUse event, and suggests `execute_python` if its command ran inline Python."""

from __future__ import annotations

import json
import re
import shlex
import sys
from collections.abc import Iterator

SUGGESTION = (
    "That command ran inline Python. Sandbridge's execute_python tool runs Python in this project too, keeps "
    "variables and imports between calls, needs no shell quoting and returns plots as images. Prefer it next time."
)
PYTHON = re.compile(r"(.*/)?python[\d.]*")
HERE_DOCUMENT = re.compile(r"(?<!<)(<<)-?[ \t]*['\"\\]?(\w+)['\"]?([^\n]*\n).*?^\t*\2$", re.DOTALL | re.MULTILINE)
#: Words that can come before a program's name: variables, keywords, and wrappers with their options.
PREFIX = re.compile(
    r"\w+=.*|-.*|[\d.]+[smh]?|[!{]|if|then|elif|else|do|while|until"
    r"|command|env|exec|nice|nohup|sudo|time|timeout|xargs|uv|poetry|pdm|pipenv|run",
    re.DOTALL,
)
TAKES_VALUE = {"--with", "--python", "--project", "-W", "-X"}
OPERATORS = "();|&`\n"


def commands(script: str) -> Iterator[tuple[list[str], bool]]:
    """The words of each simple command, and whether a pipe feeds it."""
    script = HERE_DOCUMENT.sub(r" \1 \2 \3", script).replace("\\\n", " ")
    script = re.sub(r"(?m)^\s*#.*|\d?>&\d", "", script)
    lexer = shlex.shlex(script, posix=True, punctuation_chars=OPERATORS)
    lexer.whitespace, lexer.whitespace_split, lexer.commenters = " \t", True, ""
    words: list[str] = []
    is_piped = False
    for token in lexer:
        if token and not token.strip(OPERATORS):
            yield words, is_piped
            words, is_piped = [], token.strip("\n()") in ("|", "|&")
        else:
            words.append(token)
    yield words, is_piped


def is_inline_python(words: list[str], is_piped: bool) -> bool:
    rest = iter(words)
    for word in rest:
        if word in TAKES_VALUE:
            next(rest, None)
        elif not PREFIX.fullmatch(word):
            if not PYTHON.fullmatch(word):
                return False
            break
    else:
        return False

    reads_inline_text = is_piped or any(word.startswith("<<") for word in words)
    for word in rest:
        if word in TAKES_VALUE:
            next(rest, None)
        elif re.match(r"-[bBdEiIOPqsSuvx]*c", word):
            return True
        elif word == "-" or re.match(r"\d?[<>]", word):
            break
        elif not word.startswith("-") or re.match(r"-[bBdEiIOPqsSuvx]*[mVh]|--(version|help)", word):
            return False
    return reads_inline_text


def main() -> None:
    command = json.load(sys.stdin)["tool_input"]["command"]
    if any(is_inline_python(words, is_piped) for words, is_piped in commands(command)):
        print(json.dumps({"hookSpecificOutput": {"hookEventName": "PostToolUse", "additionalContext": SUGGESTION}}))


if __name__ == "__main__":
    main()
