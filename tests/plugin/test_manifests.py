import re
import unittest

from support import MARKETPLACE, PLUGIN, REPOSITORY, read_json

MANIFEST = read_json(PLUGIN / ".claude-plugin/plugin.json")


class Manifests(unittest.TestCase):
    def test_the_marketplace_lists_the_plugin(self):
        (entry,) = MARKETPLACE["plugins"]
        self.assertEqual((entry["name"], entry["description"]), (MANIFEST["name"], MANIFEST["description"]))
        self.assertRegex(entry["source"], r"^\./")
        self.assertTrue(MARKETPLACE["owner"]["name"])

    def test_the_docs_install_it_by_its_name(self):
        command = f"claude plugin install {MANIFEST['name']}@{MARKETPLACE['name']}"
        self.assertIn(command, (REPOSITORY / "docs/hosts.md").read_text())

    def test_the_version_is_the_products(self):
        # Claude Code updates an installed plugin only when its version changes.
        version = re.search(r'^version = "(.*)"', (REPOSITORY / "Cargo.toml").read_text(), re.MULTILINE)
        self.assertEqual(MANIFEST["version"], version[1])

    def test_the_skill_is_named_for_its_folder_and_says_when_it_applies(self):
        (skill,) = PLUGIN.glob("skills/*/SKILL.md")
        front_matter = rf"\A---\nname: {skill.parent.name}\ndescription: [^\n:]*execute_python[^\n:]*\n---\n"
        self.assertRegex(skill.read_text(), front_matter)
