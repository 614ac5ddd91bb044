"""An agent of the OpenAI Agents SDK, with Sandbridge's tools over MCP."""

import asyncio
import sys

from agents import Agent, Model, Runner
from agents.mcp import MCPServerStdio


async def solve(task: str, model: "Model | None" = None) -> str:
    # The SDK gives up on a tool after 5 s unless told otherwise. With `--wait`, longer work becomes a job by 45 s.
    shim = MCPServerStdio(
        {"command": "sandbridge", "args": ["mcp", "--wait", "45"]}, client_session_timeout_seconds=120
    )
    async with shim:
        # The SDK does not pass a server's instructions on, and these say what the sandbox can reach.
        instructions = shim.session.instructions
        agent = Agent(name="Analyst", instructions=instructions, model=model, mcp_servers=[shim])
        return str((await Runner.run(agent, task)).final_output)


if __name__ == "__main__":
    print(asyncio.run(solve(sys.argv[1])))
