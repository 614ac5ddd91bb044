import pytest
from pydantic_ai import Agent, RunContext
from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart, ToolReturnPart
from pydantic_ai.models.function import FunctionModel
from pydantic_ai.workspaces.conformance import WorkspaceBackendSuite

from sandbridge.adapters.pydantic_ai import Sandbridge, SandbridgeWorkspace


class TestConformance(WorkspaceBackendSuite):
    @pytest.fixture(scope="class")
    async def backend(self, settings):
        workspace = SandbridgeWorkspace(**settings)
        yield workspace
        await workspace.sandbox.end()

    @pytest.fixture
    def fresh_backend(self, settings):
        return lambda: SandbridgeWorkspace(**settings)

    @pytest.fixture
    def attach_backend(self, settings):
        return lambda ref: SandbridgeWorkspace(ref, **settings)

    @pytest.fixture
    def destroy_environment(self):
        return lambda backend: backend.sandbox.end()


@pytest.mark.anyio
async def test_an_agent_finds_its_files_in_a_later_run_and_no_other_does(settings):
    def model(messages, _):
        last = messages[-1].parts[-1]
        if isinstance(last, ToolReturnPart):
            return ModelResponse([TextPart(last.content)])
        return ModelResponse([ToolCallPart("shell", {"command": last.content})])

    agent = Agent(FunctionModel(model), capabilities=[Sandbridge(**settings)])

    @agent.tool
    async def shell(context: RunContext, command: str) -> str:
        done = await context.workspace.run(command, shell=True)
        return f"{done.exit_code} {done.stdout}"

    first = await agent.run("echo $((6 * 7)) > answer")
    assert (await agent.run("cat answer", message_history=first.all_messages())).output == "0 42\n"
    assert (await agent.run("cat answer")).output == "1 "
