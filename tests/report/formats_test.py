"""The terminal's summary, HTML, JUnit and SARIF."""

import html.parser
import json
import xml.etree.ElementTree as xml

from harness import ReportTest, asan, ours, ubsan

HOSTILE = "<script>alert(1)</script> \"quoted' ]]> &amp; {0} [a](b)"


class Page(html.parser.HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.attributes, self.text = set(), set(), ""
        self.feed(text)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.attributes.update(name for name, _ in attrs)

    def handle_data(self, data):
        self.text += data


class FormatsTest(ReportTest):
    def write_all(self, log, *options):
        self.groups(log, "--html", "html", "--sarif", "sarif", "--junit", "junit", *options)
        (run,) = json.loads(self.read("sarif"))["runs"]
        return Page(self.read("html")), run, xml.fromstring(self.read("junit"))[0]

    def test_log_text_stays_text(self):
        log = (
            ours("crash", HOSTILE, f"f{HOSTILE} /p/<i>x.c:3")
            + f"tensan: to replay this run: {HOSTILE}\n"
        )
        page, run, suite = self.write_all(
            log.encode().replace(b"quoted", b"quoted\x01\xff\xc2\x9b")
        )
        shown = HOSTILE.replace("quoted", "quoted" + "\ufffd" * 3)
        self.assertFalse(page.tags & {"script", "i"})
        self.assertFalse(page.attributes & {"src", "href"})
        self.assertEqual(page.text.count(shown), 3)
        self.assertEqual(suite.find("testcase/failure").get("message"), shown)
        self.assertIn("{{0}} \\[a\\](b)", run["results"][0]["message"]["text"])
        self.assertIn(shown, self.report("log").stdout.decode())

    def test_sarif_has_places_in_the_checkout_and_fingerprints(self):
        self.write("src/my file.c", "int x;\n" * 9)
        log = asan("f /ci/work/src/my file.c:4:2", "g (/lib/libz.so+0x1)") * 3 + ours(
            "hang", "stuck"
        )
        _, run, _ = self.write_all(log)
        overflow, hang = run["results"]
        self.assertEqual(
            overflow["locations"][0]["physicalLocation"],
            {
                "artifactLocation": {"uri": "src/my%20file.c", "uriBaseId": "%SRCROOT%"},
                "region": {"startLine": 4, "startColumn": 2},
            },
        )
        self.assertEqual((overflow["occurrenceCount"], overflow["level"]), (3, "error"))
        self.assertIn(overflow["partialFingerprints"]["tensanStack/v1"], self.read("groups.json"))
        self.assertEqual(run["tool"]["driver"]["rules"][hang["ruleIndex"]]["id"], "hang")
        self.assertEqual(hang["locations"][0]["physicalLocation"]["artifactLocation"]["uri"], "log")

    def test_only_errors_that_are_present_fail(self):
        self.write_all(asan("gone /p/a.c:1"))
        log = ubsan("/p/u.c:3:1") + ours("lost-error", "lost", severity="WARNING")
        page, run, suite = self.write_all(log, "--baseline", "groups.json")
        self.assertEqual((suite.get("tests"), suite.get("failures")), ("3", "1"))
        self.assertEqual(len(suite.findall("testcase/failure")), 1)
        self.assertEqual([result["baselineState"] for result in run["results"]], ["new", "new"])
        self.assertIn("1 error and 1 warning in 2 reports: 2 new, 1 fixed", page.text)

    def test_junit_names_are_unique_and_outlast_an_edit(self):
        def names(shift, folder):
            log = "".join(asan(f"ns::f<int>(int) {folder}/a.c:{n + shift}") for n in (3, 5))
            log += ubsan(f"{folder}/u.c:{7 + shift}:1")
            return sorted(case.get("name") for case in self.write_all(log)[2])

        before = names(0, "/p")
        self.assertEqual(names(40, "/elsewhere"), before)
        self.assertEqual(len(set(before)), 3)
        self.assertEqual(
            [name.split(" [")[0] for name in before],
            ["heap-buffer-overflow a.c in f"] * 2 + ["signed-integer-overflow u.c"],
        )
        self.assertIn("/p/u.c:7", self.write_all(ubsan("/p/u.c:7:1"))[2].find("*/failure").text)

    def test_a_clean_log_gives_valid_files(self):
        page, run, suite = self.write_all("all is well\n")
        self.assertIn("No findings", page.text)
        self.assertEqual(
            (run["results"], suite.get("tests"), suite.get("failures")), ([], "1", "0")
        )
        self.assertEqual(self.read("groups.json"), "")

    def test_source_lines_come_only_from_source_files_in_the_root(self):
        self.write("root/a.c", "".join(f"line {i} <b>\r\n" for i in range(1, 21)))
        self.write("root/.env", "secret\n")
        self.write("outside.c", "secret\n")
        (self.folder / "root/link.c").symlink_to("../outside.c")
        places = [
            "/ci/a.c:10",
            "a.c:99",
            ".env:1",
            "link.c:1",
            "../outside.c:1",
            f"{self.folder}/outside.c:1",
        ]
        log = "".join(asan(f"f{i} {place}") for i, place in enumerate(places))
        page, _, _ = self.write_all(log, "--source-root", "root")
        self.assertNotIn("secret", page.text + self.read("groups.json"))
        self.assertEqual(
            [i for i in range(1, 21) if f"line {i} <b>" in page.text], list(range(7, 14))
        )
        self.assertRegex(self.read("html"), "<mark>.*line 10 ")
