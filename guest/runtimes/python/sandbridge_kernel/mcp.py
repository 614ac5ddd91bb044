"""The `mcp` helper: tools of the MCP servers that the host has been told to offer."""

from __future__ import annotations

import json
from typing import Any

from . import questions


class McpError(RuntimeError):
    """A call was refused, could not be made, or was answered with an error."""


def _ask(op: str, **details: object) -> Any:
    answer = questions.ask({"op": op, **details})
    if "error" in answer:
        raise McpError(answer["error"])
    return answer.get("value")


def _unwrap(block: dict[str, Any]) -> Any:
    """Converts a text block to the JSON object or array in it, or else to its text. Any other block stays a dict."""
    if block.get("type") != "text":
        return block
    try:
        parsed = json.loads(block["text"])
    except ValueError:
        return block["text"]
    return parsed if isinstance(parsed, (dict, list)) else block["text"]


def _describe(tool: dict[str, Any]) -> str:
    schema = tool.get("inputSchema") or {}
    required = schema.get("required") or ()
    arguments = [name if name in required else f"{name}=..." for name in schema.get("properties") or ()]
    summary = (tool.get("description") or "").strip().partition("\n")[0]
    return f"{tool['server']}: {tool['name']}({', '.join(arguments)})  {summary}".rstrip()


class _Text(str):
    """A string that is shown without quotes or escapes when it is a cell's value."""

    def __repr__(self) -> str:
        return str(self)


class Mcp:
    """mcp.call(server, tool, **arguments), mcp.list_tools(), mcp.help() and mcp.failed"""

    Error = McpError

    def call(self, server: str, tool: str, arguments: dict[str, Any] | None = None, /, **named: Any) -> Any:
        """Calls a tool. Returns its structured content if it has any, else its one block or a list of them."""
        result = _ask("call", server=server, tool=tool, arguments={**(arguments or {}), **named})
        blocks = result.get("content") or []
        if result.get("isError"):
            reason = "\n".join(block["text"] for block in blocks if block.get("type") == "text")
            raise McpError(f"{server}: {tool} failed: {reason or json.dumps(result)}")
        if result.get("structuredContent") is not None:
            return result["structuredContent"]
        values = [_unwrap(block) for block in blocks]
        return values[0] if len(values) == 1 else values or None

    def list_tools(self, server: str | None = None) -> list[dict[str, Any]]:
        """Each tool's `server`, `name`, `description` and `inputSchema`."""
        return list(_ask("listTools", server=server))

    def help(self, server: str | None = None, tool: str | None = None) -> str:
        """A line for each tool, or all that is known of one."""
        tools = self.list_tools(server)
        if tool is None:
            failures = [f"{name}: unavailable: {reason}" for name, reason in self.failed.items()]
            return _Text("\n".join([*map(_describe, tools), *failures]) or "No tools are on offer.")
        for found in tools:
            if found["name"] == tool:
                return _Text(json.dumps(found, indent=2, ensure_ascii=False))
        raise McpError(f"no tool is named {tool!r}; there are: {', '.join(found['name'] for found in tools)}")

    @property
    def failed(self) -> dict[str, str]:
        """The servers that could not be reached, each with the reason."""
        return dict(_ask("failed"))

    def __repr__(self) -> str:
        return f"<{self.__doc__}>"
