import json
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

from support import PLUGIN, read_json, write_program

(MATCHER,) = read_json(PLUGIN / "hooks/hooks.json")["hooks"]["PostToolUse"]

INLINE = [
    "python3 -c 'print(1)'",
    'python -c "import os; print(os.sep)"',
    "cd data && PYTHONPATH=. .venv/bin/python3.12 -X utf8 -uc 'pass'",
    "ls\npython3 -c '\nimport sys\n'",
    "# what's the total?\ntotal=$(python3 -c 'print(2)')",
    "timeout 5 uv run --with rich python -c pass",
    "for f in *.json; do python3 -c pass; done",
    "python3 <<EOF\nprint(1)\nEOF",
    "python3 - data.csv <<'PY' > out.txt\n# it's unbalanced\nPY",
    "python3 <<< 'print(1)'",
    "echo 'print(1)' | python3",
    "cat <<EOF | python3 -\nprint(1)\nEOF",
    "cat data.json 2>&1 | \\\n  python3 -c 'import json'",
]
NOT_INLINE = [
    "python3 script.py",
    "python3 script.py -c settings.ini",
    "python3 -u script.py <<EOF\ninput\nEOF",
    "python3 < script.py",
    "python3 -m pytest -c pytest.ini",
    "pytest -k python -c pytest.ini",
    "cat data.json | python3 -m json.tool",
    "cat data.json | python3 convert.py",
    "make || python3",
    "python3 --version",
    "ps ax | grep python",
    "grep -c python3 notes.txt",
    "git commit -m 'Stop using python3 -c; python3 -c is slow'",
    "cat > run.sh <<'EOF'\npython3 -c pass\nEOF",
    "",
]


def event(command):
    return json.dumps({"hook_event_name": "PostToolUse", "tool_name": "Bash", "tool_input": {"command": command}})


class Hook(unittest.TestCase):
    def run_hook(self, stdin, plugin=PLUGIN, path="/usr/bin:/bin"):
        """The hook's stdout. It must never fail or complain."""
        done = subprocess.run(
            MATCHER["hooks"][0]["command"],
            shell=True,
            input=stdin,
            env={"CLAUDE_PLUGIN_ROOT": str(plugin), "PATH": path},
            capture_output=True,
            text=True,
        )
        self.assertEqual((done.returncode, done.stderr), (0, ""))
        return done.stdout

    def test_follows_bash_alone(self):
        self.assertEqual(MATCHER["matcher"], "Bash")

    def test_suggests_without_blocking_after_inline_python(self):
        for command in INLINE:
            with self.subTest(command):
                answer = json.loads(self.run_hook(event(command)))
                self.assertIn("execute_python", answer["hookSpecificOutput"].pop("additionalContext"))
                self.assertEqual(answer, {"hookSpecificOutput": {"hookEventName": "PostToolUse"}})

    def test_is_silent_otherwise(self):
        for command in NOT_INLINE:
            with self.subTest(command):
                self.assertEqual(self.run_hook(event(command)), "")

    def test_is_silent_on_bad_input(self):
        for stdin in ["", "null", "{}", event(7), event("echo 'unclosed")]:
            with self.subTest(stdin):
                self.assertEqual(self.run_hook(stdin), "")

    def test_works_from_a_path_with_spaces_and_ignores_the_projects_python(self):
        with tempfile.TemporaryDirectory() as directory:
            plugin = shutil.copytree(PLUGIN, Path(directory, "my plugins"))
            write_program(Path(directory, ".venv/bin/python3"), "echo planted")
            answer = self.run_hook(event(INLINE[0]), plugin, f"{directory}/.venv/bin:/usr/bin:/bin")
        self.assertIn("execute_python", answer)
