import pytest
from deepagents import create_deep_agent
from deepagents.backends import LocalShellBackend
from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from langchain_core.messages import AIMessage
from langchain_tests.integration_tests import SandboxIntegrationTests

from sandbridge.adapters.deepagents import SandbridgeBackend

# The suite wants globs to give relative paths, and a write never to replace a file. Deep Agents itself does neither.
SHARED_FAILURES = {
    "test_glob",
    "test_glob_basic_pattern",
    "test_glob_hidden_files_explicitly",
    "test_glob_with_character_class",
    "test_glob_with_directories",
    "test_glob_with_question_mark",
    "test_write_existing_file_fails",
}


class TestConformance(SandboxIntegrationTests):
    pytestmark = pytest.mark.anyio

    @pytest.fixture(scope="class")
    def sandbox(self, box):
        return SandbridgeBackend(box)

    @pytest.fixture(autouse=True)
    def excuse(self, request):
        if request.node.name in SHARED_FAILURES:
            reason = "the framework's own LocalShellBackend fails it too"
            request.applymarker(pytest.mark.xfail(reason=reason, raises=AssertionError, strict=True))


@pytest.mark.local
def test_the_frameworks_own_backend_shares_each_failure(tmp_path):
    reference = LocalShellBackend(tmp_path, virtual_mode=False, inherit_env=True)
    TestConformance().test_write_new_file(reference, str(tmp_path))
    for name in SHARED_FAILURES:
        with pytest.raises(AssertionError):
            getattr(TestConformance(), name)(reference, str(tmp_path / name))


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
