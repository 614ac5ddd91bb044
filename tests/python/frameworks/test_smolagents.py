from smolagents import ChatMessage, CodeAgent, Model, tool

from sandbridge.adapters.smolagents import SandbridgeExecutor


@tool
def double(number: int) -> int:
    """Doubles a number.

    Args:
        number: The number.
    """
    return 2 * number


class Scripted(Model):
    def __init__(self, *steps):
        super().__init__()
        self.steps = iter(steps)

    def generate(self, *_, **__):
        return ChatMessage(role="assistant", content=f"<code>{next(self.steps)}</code>")


def test_an_agent_keeps_its_variables_through_an_error_and_gives_an_object(box):
    model = Scripted(
        "x = double(given); print('x is', x)", "{}['key']", "final_answer({'x': x, 'long': b'a' * 100_000})"
    )
    agent = CodeAgent([double], model, executor=SandbridgeExecutor(box))
    assert agent.run("Work it out", additional_args={"given": 21}) == {"x": 42, "long": b"a" * 100_000}
    _, printed, failed, _ = agent.memory.steps
    assert "x is 42" in printed.observations and "KeyError: 'key'" in str(failed.error)
    assert box.python("x").value == "42"
