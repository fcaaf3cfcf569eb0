"""Tests that give everything that `tensan run` says of a few lines of C, word for word.

A transcript has each finding's kind and message, the statement that each of its stacks blames, and
its hint. Addresses become P, and threads become `main` and `other`. Several threads could each be
the first to see a deadlock, so the lines between a finding's first and its hint are sorted.
"""

import concurrent.futures
import json
import os
import re
import textwrap

from harness import run_until_warning
from tables import TableTest


def transcribe(finding, source):
    details = finding["message"].splitlines()
    head = f"{finding['severity']} {finding['kind']}: {details.pop(0)}"
    for stack in finding["stacks"]:
        own = [each["line"] for each in stack["frames"] if each.get("file", "").endswith("table.c")]
        details += [f"[{stack['label']}] {source[line - 1].strip(' ;')}" for line in own[:1]]

    def name(thread):
        return "main" if thread[0] == str(finding["pid"]) else "other"

    head, *details = (re.sub(r"(?<=thread )\d+", name, each.strip()) for each in [head, *details])
    hint = [f"hint: {finding['hint']}"] if finding.get("hint") else []
    return re.sub(r"0x\w+", "P", "\n".join([head, *sorted(details), *hint]))


class TranscriptTest(TableTest):
    prelude = ""

    def verify_transcripts(self, cases, *options, settings=""):
        """`cases` maps code to its transcript, in which a line that is indented further continues
        the one before. They run together, since many wait. A run stops at its first warning."""
        self.maxDiff = None
        source = self.build_table(list(cases), "-pthread", prelude=self.prelude)

        def transcript_of(number):
            log = self.folder / f"{number}.jsonl"
            log.touch()
            command = [self.program, "run", "--json", log, "--timeout", "60", *options]
            environment = {**os.environ, "TENSAN_OPTIONS": settings}
            result = run_until_warning(
                [*command, "./table", str(number)], log, True, cwd=self.folder, env=environment
            )
            findings = [json.loads(line) for line in log.read_text().splitlines()]
            lines = re.findall("(?m)^not true: .*", result.stdout)
            lines += [transcribe(finding, source) for finding in findings]
            if result.returncode != (66 if any(f["severity"] == "error" for f in findings) else 0):
                lines.append(f"status {result.returncode}")
            return "\n".join(lines)

        with concurrent.futures.ThreadPoolExecutor(len(cases)) as pool:
            found = list(pool.map(transcript_of, range(len(cases))))
        for (code, wanted), transcript in zip(cases.items(), found):
            with self.subTest(code):
                self.assertEqual(transcript, re.sub(r"\n +", " ", textwrap.dedent(wanted).strip()))
