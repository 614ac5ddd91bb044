import os
import subprocess
import tempfile
import unittest
from pathlib import Path

from support import PLUGIN, read_json, write_program

SERVER = read_json(PLUGIN / ".mcp.json")["mcpServers"]["sandbridge"]
ARGUMENTS = " ".join(SERVER["args"])
IS_INSTALLED_FOR_ALL = any(os.path.exists(f"{place}/bin/sandbridge") for place in ("/usr/local", "/opt/homebrew"))


class Launcher(unittest.TestCase):
    def setUp(self):
        directory = tempfile.TemporaryDirectory()
        self.addCleanup(directory.cleanup)
        self.home = Path(directory.name).resolve()
        self.project = self.home / "my project"
        self.project.mkdir()

    def install(self, place):
        write_program(self.home / place / "sandbridge", f'echo "{place}: $* in $PWD"')

    def launch(self, *path, cwd=None, **variables):
        return subprocess.run(
            [SERVER["command"].replace("${CLAUDE_PLUGIN_ROOT}", str(PLUGIN)), *SERVER["args"]],
            cwd=cwd or self.project,
            env={"HOME": str(self.home), "PATH": ":".join(str(self.home / place) for place in path), **variables},
            capture_output=True,
            text=True,
        )

    def test_runs_the_binary_on_the_path_with_the_project_preset(self):
        self.install("my tools")
        self.install(".cargo/bin")
        self.assertEqual(self.launch("my tools").stdout, f"my tools: {ARGUMENTS} in {self.project}\n")

    def test_the_users_variables_win_over_the_plugins_flags(self):
        self.install("bin")
        launched = self.launch("bin", SANDBRIDGE_TOOLS="execute_code", SANDBRIDGE_WAIT="5")
        self.assertEqual(launched.stdout, f"bin: mcp --project --keep-for 604800 in {self.project}\n")

    def test_finds_a_binary_that_is_not_on_the_path(self):
        for place in (".local/bin", ".cargo/bin"):
            self.install(place)
            self.assertEqual(self.launch("empty").stdout, f"{place}: {ARGUMENTS} in {self.project}\n")

    def test_passes_over_a_binary_that_sandboxed_code_could_have_written(self):
        tools, environment = "my project/tools", "my project/.venv/bin"
        for place in (tools, environment, ".cargo/bin"):
            self.install(place)
        elsewhere, folder = self.home / "elsewhere", self.project / "backend"
        for directory in (elsewhere, folder, self.project / ".git"):
            directory.mkdir()
        for place, cwd, chosen in [
            (tools, self.project, ".cargo/bin"),
            (tools, folder, ".cargo/bin"),
            (environment, elsewhere, ".cargo/bin"),
            (tools, elsewhere, tools),
        ]:
            self.assertEqual(self.launch(place, cwd=cwd).stdout.partition(":")[0], chosen)

    @unittest.skipIf(IS_INSTALLED_FOR_ALL, "the launcher would find this machine's own sandbridge")
    def test_says_how_to_get_a_missing_binary(self):
        done = self.launch("empty")
        self.assertEqual((done.returncode, done.stdout), (127, ""))
        self.assertIn("cargo install --locked --path shim", done.stderr)
