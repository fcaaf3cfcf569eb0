"""Which frames are in the project's files."""

from harness import ReportTest, asan, ubsan

MAIN = "main /ci/app/src/main.c:1"


class SourcesTest(ReportTest):
    def setUp(self):
        super().setUp()
        self.write("root/util.c", "int trim(void) {\n  return 0;\n}\n")
        self.write("root/src/io.c", "int load(void) {\n  return 1;\n}\n")
        self.write("root/src/main.c", "int main(void) { return load(); }\n")

    def places(self, log):
        groups = self.groups(log, "--source-root", "root")
        return sorted((group["location"]["file"], "source" in group) for group in groups)

    def test_a_dependencys_file_is_not_the_projects(self):
        for name, frames in {
            "another function": ["inflate /build/zlib/util.c:2"],
            "another function, in a folder of the same name": ["inflate /build/zlib/src/io.c:2"],
            "a line past the end": ["trim /build/zlib/util.c:200"],
            "the same function, called by the project": ["trim /build/zlib/util.c:2", MAIN],
            "a folder of the checkout that is gone": ["trim /ci/app/build/zlib/util.c:2", MAIN],
            "fetched by the build": ["trim /ci/app/build/_deps/zlib-src/util.c:2"],
            "a package manager's": ["trim /home/me/.conan2/p/zlib/util.c:2"],
            "a release, with no function to go by": ["f /build/zlib-1.3/src/io.c:2"],
            "only the base name, with no function to go by": ["f /build/zlib/src/util.c:2"],
            "a relative path": ["inflate ../../zlib/util.c:2"],
            "only a name": ["inflate util.c:2"],
        }.items():
            with self.subTest(name):
                path = frames[0].split()[1].partition(":")[0]
                self.assertEqual(self.places(asan(*frames)), [(path, False)])

    def test_other_reports_show_where_the_checkout_was(self):
        log = ubsan("/build/zlib/util.c:2:3") + ubsan("/ci/app/src/io.c:2:3") + asan(MAIN)
        self.assertEqual(
            self.places(log),
            [("/build/zlib/util.c", False), ("src/io.c", True), ("src/main.c", True)],
        )

    def test_a_file_that_is_here_is_known_by_its_contents(self):
        self.write("zlib/util.c", "int trim(void) {\n  return *(int*)0;\n}\n")
        self.write("copy/util.c", self.read("root/util.c"))
        path = f"{self.folder}/zlib/util.c"
        self.assertEqual(self.places(ubsan(f"{path}:2:3")), [(path, False)])
        self.assertEqual(self.places(ubsan(f"{self.folder}/copy/util.c:2:3")), [("util.c", True)])

    def test_the_projects_files_are_found_wherever_the_checkout_was(self):
        for prefix in ("/ci/app/", "/usr/src/app/", "/", "../", "", f"{self.folder}/root/"):
            with self.subTest(prefix):
                log = asan(f"trim {prefix}util.c:2") + ubsan(f"{prefix}src/io.c:2:3")
                self.assertEqual(self.places(log), [("src/io.c", True), ("util.c", True)])

    def test_a_log_may_have_several_checkouts(self):
        log = asan("trim /one/util.c:2", "main /one/src/main.c:1") + asan("load /two/src/io.c:2")
        self.assertEqual(self.places(log), [("src/io.c", True), ("util.c", True)])

    def test_reading_the_json_again_blames_nothing_more(self):
        expected = self.places(asan("f /build/zlib/util.c:2", MAIN))
        self.assertEqual(expected, [("/build/zlib/util.c", False)])
        self.assertEqual(self.places(self.read("groups.json")), expected)
