import pytest
from deepagents import create_deep_agent
from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from langchain_core.messages import AIMessage
from langchain_tests.integration_tests import SandboxIntegrationTests

from sandbridge.adapters.deepagents import SandbridgeBackend


class TestConformance(SandboxIntegrationTests):
    pytestmark = pytest.mark.anyio

    @pytest.fixture(scope="class")
    def sandbox(self, box):
        return SandbridgeBackend(box)


class Scripted(GenericFakeChatModel):
    def bind_tools(self, *_, **__):
        return self


def test_an_agent_writes_a_program_and_runs_it(box):
    steps = [
        ("write_file", {"file_path": "/workspace/answer.py", "content": "print(6 * 7)"}),
        ("execute", {"command": "python3 answer.py"}),
        ("execute", {"command": "echo begun; sleep 600", "timeout": 1}),
    ]
    calls = [AIMessage("", tool_calls=[{"name": name, "args": args, "id": str(args)}]) for name, args in steps]
    agent = create_deep_agent(Scripted(messages=iter([*calls, AIMessage("done")])), backend=SandbridgeBackend(box))
    messages = agent.invoke({"messages": "Work it out"})["messages"]
    _, ran, slept = (message.text for message in messages if message.type == "tool")
    assert ran.startswith("42\n") and "begun" in slept and "Timed out" in slept
    assert box.read("answer.py") == b"print(6 * 7)"
