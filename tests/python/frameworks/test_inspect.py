import json
import subprocess
import sys

import pytest
from inspect_ai.util import SandboxUserUnsupportedError
from inspect_ai.util._sandbox.self_check import *  # noqa: F403

from sandbridge.adapters.inspect_ai import SandbridgeConfig, SandbridgeEnvironment

pytestmark = pytest.mark.anyio

NEED_A_SECOND_USER = {"test_exec_as_user", "test_read_file_as_user", "test_write_file_as_user"}
NEED_PERMISSIONS = {
    "test_read_file_not_allowed",
    "test_write_binary_file_without_permissions",
    "test_write_text_file_without_permissions",
}

# It runs in a process that does not import the adapter, so that Inspect has to find it.
EVALUATION = """
import json, sys
from inspect_ai import Task, eval
from inspect_ai.dataset import Sample
from inspect_ai.model import ModelOutput, ModelUsage, get_model
from inspect_ai.scorer import includes
from inspect_ai.solver import generate, use_tools
from inspect_ai.tool import bash
from inspect_ai.util import SandboxEnvironmentSpec

def script(messages, *_):
    if messages[-1].role == "tool":
        output = ModelOutput.from_content("mockllm", messages[-1].text)
    else:
        output = ModelOutput.for_tool_call("mockllm", "bash", {"command": "cat *.txt"})
    output.usage = ModelUsage()
    return output

samples = [Sample("Read it", target=f"<{n}>", files={f"{n}.txt": f"<{n}>"}) for n in range(3)]
sandbox = SandboxEnvironmentSpec.model_validate({"type": "sandbridge", "config": json.loads(sys.argv[1])})
task = Task(samples, solver=[use_tools(bash()), generate()], scorer=includes(), sandbox=sandbox)
[log] = eval(task, model=get_model("mockllm/model", custom_outputs=script), display="none")
print(log.error or [sample.output.completion for sample in log.samples])
"""


@pytest.fixture(scope="module")
async def shared_environment(settings):
    environments = await SandbridgeEnvironment.sample_init("checks", SandbridgeConfig(**settings), {})
    yield environments["default"]
    await SandbridgeEnvironment.sample_cleanup("checks", None, environments, interrupted=False)


@pytest.fixture
def sandbox_env(request, shared_environment, is_root):
    if request.node.originalname in NEED_A_SECOND_USER:
        mark = pytest.mark.xfail(reason="it needs a second user", raises=SandboxUserUnsupportedError, strict=True)
        request.applymarker(mark)
    if request.node.originalname in NEED_PERMISSIONS and is_root:
        request.applymarker(pytest.mark.xfail(reason="Inspect's own sandbox fails it too as root", strict=True))
    return shared_environment


def test_an_evaluation_gives_each_sample_its_own_sandbox(settings, tmp_path):
    said = subprocess.check_output([sys.executable, "-c", EVALUATION, json.dumps(settings)], cwd=tmp_path, text=True)
    assert said == "['<0>', '<1>', '<2>']\n"
