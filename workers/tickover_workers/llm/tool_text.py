"""Tool calls that reach us as text, because the server did not parse them."""

import re

TOOL_PARSER_FIX = (
    "Turn on the server's tool parser: --jinja for llama.cpp, or --enable-auto-tool-choice with "
    "--tool-call-parser for vLLM."
)
_QUOTED = re.compile(r"```.*?```|`[^`\n]*`", re.DOTALL)
_CALL = re.compile(
    r"<(tool_call|function_call|tool_use|seed:tool_call)>\s*([{\[<]|\w+\s*<arg_key>)"
    r"|<function=[\w-]+>|<invoke name=|\[TOOL_CALLS\]|<\|python_tag\|>"
    r"|<[|\uff5c]tool.calls?.(section.)?begin[|\uff5c]>"
    r"""|^\s*\{\s*"name"\s*:\s*"[\w-]+"\s*,\s*"(arguments|parameters)"\s*:"""
)


def has_call_as_text(text: str) -> bool:
    """One in code marks does not count, since an answer may quote a call."""
    return bool(_CALL.search(_QUOTED.sub("", text)))
