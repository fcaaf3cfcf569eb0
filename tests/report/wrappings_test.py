"""Reports inside JSON, XML, HTML and printed strings, and tensan's JSON in any layout."""

import html
import json
import pprint
import subprocess
from xml.sax.saxutils import escape, quoteattr

from harness import ReportTest, asan, outline, ours, race, ubsan
from variants import coloured, prefixed

LOG = (
    asan("fill<int>(char const*, V&) /p/a.cpp:10:3", "main /p/m.cpp:9:1")
    + race(["add /p/r.c:5"], ["set /p/r.c:8"])
    + ours("wrong-result", "it's \"3\"", "sum /p/s.cpp:4")
    + "==9== Invalid read of size 4\n==9==    at 0x109199: blur (b.c:6)\n==9== \n"
    + 'AddressSanitizer: CHECK failed: asan_rtl.cpp:35 "((a)) != (0)" (0x0, 0x0) (tid=1)\n'
    + ubsan("/p/u.c:50:7")
)
EXPECTED = [
    ("data-race", 1, 5),
    ("heap-buffer-overflow", 1, 10),
    ("invalid-read", 1, 6),
    ("signed-integer-overflow", 1, 50),
    ("tool-failure", 1, 0),
    ("wrong-result", 1, 4),
]


def records(make):
    return lambda log: "".join(json.dumps(make(line)) + "\n" for line in log.splitlines())


def junit(body):
    return f'<?xml version="1.0"?>\n<testsuite><testcase name="t">{body}</testcase></testsuite>\n'


docker = records(lambda line: {"log": line + "\n", "stream": "stderr", "time": "08:15:00"})

WRAPPINGS = {
    "the journal's bytes": lambda log: "".join(
        json.dumps({"_PID": "5", "MESSAGE": list(line.encode())}) + "\n"
        for line in log.splitlines()
    ),
    "Docker's JSON": docker,
    "Docker's JSON with colour": lambda log: docker(coloured(log)),
    "the journal's JSON": records(lambda line: {"PRIORITY": "6", "MESSAGE": line, "_PID": "7"}),
    "go test -json": records(lambda line: {"Action": "output", "Output": line + "\n"}),
    "JSON with = and < escaped": lambda log: docker(log)
    .replace("=", "\\u003d")
    .replace("<", "\\u003c"),
    "JSON behind a prefix": lambda log: prefixed("08:15:{s:02} INFO ")(docker(log)),
    "one JSON string": json.dumps,
    "a JSON document": lambda log: json.dumps({"tests": [{"call": {"stderr": log}}]}, indent=2),
    "a JSON document that is cut": lambda log: json.dumps({"a": [{"stderr": log}]})[:-4],
    "a long JSON line": lambda log: json.dumps({"out": "step 1\n" * 500_000 + log, "b": 1}),
    "a notebook": lambda log: json.dumps({"outputs": [{"text": log.splitlines(True)}]}, indent=1),
    "JSON in JSON": lambda log: docker(docker(log)),
    "a repr": lambda log: f"AssertionError: it's not empty: {log!r}\n",
    "a bytes repr": lambda log: f"AssertionError: {coloured(log).encode()!r}\n",
    "a repr of each line": lambda log: "".join(f"{x!r}\n" for x in log.encode().splitlines(True)),
    "a repr of the lines": lambda log: repr(log.encode().splitlines()),
    "a process's repr": lambda log: repr(subprocess.CompletedProcess(["a"], 1, b"", log.encode())),
    "pprint": lambda log: pprint.pformat(log, width=200),
    "a repr in JSON": lambda log: docker(repr(log)),
    "escapes without quotes": lambda log: "failed: \\n" + log.replace("\n", "\\n"),
    "rsyslog": lambda log: "Jan  3 08:15:00 host app[7]: " + log.replace("\n", "#012"),
    "a GitHub annotation": lambda log: "::error::" + log.replace("\n", "%0A"),
    "a container runtime": prefixed("2026-01-31T08:15:{s:02}.1Z stderr F "),
    "colour that is spelled out": lambda log: coloured(log).replace("\x1b[K", "").replace(
        "\x1b[", "^[["
    ),
    "JUnit's text": lambda log: junit(f"<system-err>{escape(log)}</system-err>"),
    "JUnit's CDATA": lambda log: junit(f"<failure><![CDATA[{log}]]></failure>"),
    "JUnit's message": lambda log: junit(f"<failure message={quoteattr(log)}/>"),
    "JUnit's message and text": lambda log: junit(
        f"<failure message={quoteattr(log)}>{escape(log)}</failure>"
    ),
    "a repr in JUnit": lambda log: junit(f"<failure>{escape(repr(log))}</failure>"),
    "HTML": lambda log: f"<!DOCTYPE html><html><pre>{html.escape(log)}</pre></html>",
    "HTML with breaks": lambda log: "<html>"
    + "".join(
        f'<span class="e">{html.escape(line).replace(" ", "&nbsp;")}</span><br/>'
        for line in log.splitlines()
    ),
    "JSON in an attribute": lambda log: f'<div data-log="{html.escape(json.dumps({"a": log}))}">',
    "text after XML with no end": lambda log: "<testsuite>\n" + log,
    "text after XML": lambda log: junit("") + log,
}


class WrappingsTest(ReportTest):
    def test_every_wrapping_gives_the_plain_groups(self):
        plain = self.groups(LOG)
        self.assertEqual(outline(plain), EXPECTED)
        for name, wrap in WRAPPINGS.items():
            with self.subTest(name):
                groups = self.groups(wrap(LOG))
                self.assertEqual(outline(groups), EXPECTED)
                for key in ("fingerprint", "location"):
                    self.assertEqual([g.get(key) for g in groups], [g.get(key) for g in plain])

    def test_a_wrapped_pass_is_clean(self):
        log = "==9== ERROR SUMMARY: 0 errors from 0 contexts\n==7==AddressSanitizer Init done\n"
        for name, wrap in WRAPPINGS.items():
            if "<failure" not in wrap(log):
                with self.subTest(name):
                    self.assertEqual(self.groups(wrap(log)), [])

    def test_a_quoted_first_line_counts_if_a_stack_follows(self):
        lines = asan("f /p/a.c:3").splitlines()
        for log in (repr(lines), "".join(f'17,"{line}"\n' for line in lines)):
            self.assertEqual(outline(self.groups(log)), [("heap-buffer-overflow", 1, 3)])
        self.assertEqual(self.groups(repr(lines[:2])), [])

    def test_one_line_of_output_in_pytests_assertion(self):
        output = "b.c:9:40: runtime error: signed integer overflow: 2 + 1 does not fit type 'int'\n"
        log = f"E    +  where 1 = CompletedProcess(returncode=1, stderr={output!r}).returncode\n"
        self.assertEqual(outline(self.groups(log)), [("signed-integer-overflow", 1, 9)])

    def test_a_failed_test_without_a_report_is_a_finding(self):
        (group,) = self.groups(junit('<failure message="exit status 66"/>'))
        self.assertEqual(group["message"], "a test failed: exit status 66")

    def test_our_json_in_any_layout(self):
        groups = self.groups(LOG)
        for name, text in {
            "indented": "".join(json.dumps(group, indent=4) + "\n" for group in groups),
            "with tabs": "".join(json.dumps(group, indent="\t") for group in groups),
            "sorted": "".join(json.dumps(group, sort_keys=True) + "\n" for group in groups),
            "on one line": "".join(map(json.dumps, groups)),
            "commas first": json.dumps(groups, separators=("\n,", ":")),
            "decimal points": json.dumps(json.loads(json.dumps(groups), parse_int=float)),
            "a list": json.dumps(groups),
            "an indented list": json.dumps(groups, indent=1, sort_keys=True),
            "a summary": json.dumps({"version": 1, "stages": [], "findings": groups}, indent=1),
            "behind a prefix": prefixed("08:15:{s:02} 3: ")(json.dumps(groups, indent=1)),
            "between other lines": f"int f() {{\n{json.dumps(groups, indent=1)} done\n",
            "in Docker's log": docker(json.dumps(groups, indent=1)),
        }.items():
            with self.subTest(name):
                self.assertEqual(self.groups(text), groups)

    def test_a_long_list_of_findings(self):
        (group,) = self.groups(asan("f /p/a.c:3"))
        self.assertEqual(self.groups(json.dumps([group] * 3000))[0]["count"], 3000)

    def test_what_is_fixed_stays_fixed_whatever_it_quotes(self):
        fixed = [{**group, "count": 0, "status": "fixed"} for group in self.groups(LOG)]
        self.assertEqual(self.groups(json.dumps(fixed, indent=1, sort_keys=True)), [])

    def test_our_json_counts_even_if_it_is_cut(self):
        text = json.dumps(self.groups(asan("f /p/a.c:3"))[0])
        for end in range(text.index('"tool"'), len(text), 37):
            self.assertEqual(outline(self.groups(text[:end])), [("heap-buffer-overflow", 1, 0)])

    def test_our_other_outputs_do_not_read_as_clean(self):
        for log, status in ((asan("f /p/a.c:3"), 66), ("ok\n", 0)):
            outputs = ["--html", "html", "--sarif", "sarif", "--junit", "junit"]
            self.write("text", self.report(*outputs, self.write("log", log)).stdout)
            for name in ("text", "html", "sarif", "junit"):
                with self.subTest(name):
                    self.assertEqual(self.report(name).returncode, status)
