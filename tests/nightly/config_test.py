"""tensan.toml."""

from harness import NightlyTest


class ConfigTest(NightlyTest):
    def setUp(self):
        super().setUp()
        self.write("CMakeLists.txt", "")

    def test_the_usual_stages(self):
        builds = ("asan", "ubsan", "tsan", "plain")
        wanted = [f"{build}-{part}" for build in builds for part in ("build", "tests")]
        self.assertEqual(self.drive(0, None, command="list").split(), wanted)
        quick = self.drive(0, None, "--quick", command="list").split()
        self.assertEqual(quick, [name for name in wanted if name[1:4] == "san"])

    def test_however_it_was_saved(self):
        text = 'builds = ["tsan"]  # é\n\n[[stage]]\nname = "docs"\ncommand = "true"\n'
        for encoding in ("utf-8", "utf-8-sig", "utf-16"):
            for ending in ("\n", "\r\n"):
                saved = text.replace("\n", ending).encode(encoding)
                (self.folder / "tensan.toml").write_bytes(saved)
                self.assertEqual(
                    self.drive(0, None, command="list"), "tsan-build\ntsan-tests\ndocs\n"
                )

    def test_a_mistake_has_its_line(self):
        for text, message in [
            ("cmake_options = [", "2: "),
            (
                'cmake_option = ["-DA=1"]',
                "2: unknown key 'cmake_option'; did you mean 'cmake_options'",
            ),
            ('cmake_options = "-DA=1"', "2: cmake_options must be a list of strings"),
            ('cmake_options = [\n"a",\n1]', "4: cmake_options must be"),
            ("budget_minutes = -1", "2: budget_minutes must be a number above 0"),
            ('builds = ["msan"]', "1: say which sanitizers the build msan has"),
            ('[build.asan]\nsanitizers = ["address", "thread"]', "3: address and thread cannot"),
            ("[build.asna]", "2: unknown build"),
            ('[build.asan]\nsanitizers = ["memory"]', "3: unknown sanitizer 'memory'"),
            ('[suppressions]\ntsan = "absent"', "3: there is no file 'absent'"),
            ('[stage]\nname = "a"', "2: stage must be tables"),
            ('[[stage]]\nname = "a"', "2: a stage needs a name, and either"),
            ('[[stage]]\nname = "../a"', "3: expected a name of"),
            ('[[stage]]\nname = "a"\ntests_of = "msan"', "4: unknown build 'msan'"),
            ('environment = ["A"]', "2: expected NAME=VALUE"),
            ('quick = ["nothing"]', "2: unknown stage 'nothing'"),
            ('folder = "same"', "1: the build ubsan needs a name and a folder of its own"),
            ("a = " + "[" * 100000, "2: "),
        ]:
            with self.subTest(text[:40]):
                self.write("tensan.toml", f"# A comment.\n{text}")
                self.assertIn(f"tensan.toml:{message}", self.drive(2, None))
                self.assertFalse((self.folder / "out").exists())

    def test_a_folder_without_a_project(self):
        (self.folder / "CMakeLists.txt").unlink()
        self.assertIn("has no CMakeLists.txt", self.drive(2, None))
