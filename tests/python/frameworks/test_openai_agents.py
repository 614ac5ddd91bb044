import json
import runpy
from pathlib import Path

import pytest
from agents import Model, ModelResponse, Usage, set_tracing_disabled
from openai.types.responses import ResponseFunctionToolCall, ResponseOutputMessage, ResponseOutputText

RECIPE = Path(__file__).parents[3] / "examples" / "openai_agents.py"


class Scripted(Model):
    """Runs a cell that outlasts the SDK's usual patience, and then repeats its result."""

    async def get_response(self, system_instructions, input, *_, **__):
        assert "sandbox" in system_instructions
        if "output" in input[-1]:
            text = ResponseOutputText(type="output_text", text=json.dumps(input[-1]["output"]), annotations=[])
            item = ResponseOutputMessage(id="1", type="message", role="assistant", status="completed", content=[text])
        else:
            arguments = json.dumps({"code": "import time; time.sleep(5.5); 6000 + 7 * 6"})
            item = ResponseFunctionToolCall(
                type="function_call", call_id="1", name="execute_python", arguments=arguments
            )
        return ModelResponse([item], Usage(), None)

    def stream_response(self, *_, **__):
        raise NotImplementedError


@pytest.mark.local
@pytest.mark.anyio
async def test_the_recipe_runs_a_slow_cell():
    set_tracing_disabled(True)
    assert "6042" in await runpy.run_path(RECIPE)["solve"]("Work it out", Scripted())
