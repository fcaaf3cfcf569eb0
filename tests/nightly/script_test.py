"""ci/nightly itself, in a small project whose ci/setup and cmake only record their calls."""

import os
import re
import shutil
import subprocess

from harness import NO_BUILDS, PROGRAMS, ROOT, NightlyTest, printing, report, setup_for, stage


class ScriptTest(NightlyTest):
    def setUp(self):
        super().setUp()
        self.project = self.folder / "the project"
        for name in ("ci/nightly", "ci/lib/stages.sh", "ci/lib/driver.sh"):
            (self.project / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, self.project / name)
        self.program("ci/setup", 'echo "setup $*" >>../calls; [[ $1 != "$FAILING" ]]')
        self.program(
            "tools/cmake",
            "echo cmake >>../calls; [[ $FAILING != cmake ]] && mkdir -p build/driver && "
            f"ln -sfn '{PROGRAMS.parent}/libexec' build/driver/libexec",
        )
        self.program("tools/git", '[[ -n $DESCRIPTION ]] && echo "$DESCRIPTION"')
        self.plan(stage("a", "true"))

    def program(self, name, text):
        self.write(self.project / name, f"#!/usr/bin/env bash\n{text}\n")
        (self.project / name).chmod(0o755)

    def plan(self, *lines):
        self.write(self.project / "tensan.toml", NO_BUILDS + "".join(lines))

    def nightly(self, status, *arguments, **variables):
        self.write("calls", "")
        environment = {**os.environ, "TENSAN_CORPUS": "", "GITHUB_SHA": "", **variables}
        environment["PATH"] = f"{self.project}/tools:{os.environ['PATH']}"
        result = subprocess.run(
            [self.project / "ci/nightly", *arguments],
            cwd=self.folder,
            env=environment,
            capture_output=True,
            text=True,
            check=False,
        )
        self.assertEqual(result.returncode, status, result.stdout + result.stderr)
        return result.stdout

    def installed(self):
        return re.findall("setup (.*)", self.read("calls"))

    def test_the_help_builds_nothing_and_has_the_drivers_options(self):
        def names(text):
            return set(re.findall(r"--[a-z-]+", text)) - {"--help", "--project", "--config"}

        shown = names(self.nightly(0, "--quick", "--help"))
        self.assertEqual(self.read("calls"), "")
        self.assertEqual(shown, names(self.drive(0, [], "--help")))
        self.assertIn("--fuzz-seconds", shown)

    def test_paths_are_the_users_and_stages_run_in_the_project(self):
        self.plan(stage("a", 'pwd -P; realpath -m "$TENSAN_CORPUS"'))
        folder, project = self.folder.resolve(), self.project.resolve()
        for arguments, out, corpus in [
            (["--out", "my out", "--corpus=kept"], "my out", folder / "kept"),
            (["--out=a=b", "--corpus", "kept"], "a=b", folder / "kept"),
            ([], "the project/build/nightly", project / "build/corpus"),
        ]:
            self.nightly(0, *arguments)
            self.assertEqual(self.read(f"{out}/logs/a.log"), f"{project}\n{corpus}\n")

    def test_shards_are_merged(self):
        self.plan(stage("a", "true"), stage("b", "true"))
        self.nightly(0, "--shard", "1/2", "--out", "one")
        self.nightly(0, "--shard=2/2", "--out", "two")
        self.nightly(0, "--merge", "one", "--out", "out", "two")
        self.nightly(3, "--out", "out", "--merge", "one")

    def test_quick_sets_only_what_the_user_does_not(self):
        names = ["asan-tests", "tsan-tests", "fuzzer-specimens", "x_fuzzer"]
        stages = [stage(name, "echo $FUZZ_SECONDS", "fuzz") for name in [*names, "slow"]]
        self.plan('quick = ["*-*", "*_fuzzer"]\n', *stages)
        self.assertEqual(self.nightly(0, "--quick", "--list").split(), names)
        for options, seconds in (([], "8\n"), (["--fuzz-seconds", "3"], "3\n")):
            self.nightly(0, *options, "--quick", "--only", "slow", "--out", "out")
            self.assertEqual(self.read("out/logs/slow.log"), seconds)
        listed = self.nightly(0, "--list", "--only", "slow", "--only=[x]_fuzze[r]")
        self.assertEqual(listed.split(), ["x_fuzzer", "slow"])

    def test_packages_are_installed_only_for_stages_that_run(self):
        stages = [stage(name, "true") for name in ("a", "b-1", "b-2")]
        self.plan(*stages, setup_for("b-*", "ci/setup extra"))
        for arguments, purposes in [
            (["--list"], ["build"]),
            (["--only=a"], ["build"]),
            ([], ["build", "extra"]),
        ]:
            self.nightly(0, *arguments)
            self.assertEqual(self.installed(), purposes)

    def test_the_real_plan_names_the_packages_of_its_stages(self):
        shutil.copy(ROOT / "tensan.toml", self.project)
        self.write(self.project / "CMakeLists.txt", "")
        listed = self.nightly(0, "--list", "--only=*_fuzzer").split()[1:]
        self.assertEqual(listed, sorted(each.stem for each in ROOT.glob("fuzz/*_fuzzer.cpp")))
        for name, purpose in [
            ("aarch64-tests", "aarch64"),
            ("outside-netlib", "outside"),
            ("package", "package"),
            ("oss-fuzz", "package"),
        ]:
            self.nightly(1, "--only", name, FAILING=purpose)  # So no real stage starts.
            self.assertEqual(self.installed(), ["build", purpose])

    def test_an_earlier_report_never_passes_for_this_runs(self):
        self.plan(stage("a", "true"), setup_for("a", "ci/setup extra"))
        for failing in ("build", "cmake", "extra"):
            for out in (["--out", "out"], ["--out=out"]):
                with self.subTest(failing=failing, out=out):
                    self.nightly(0, *out)
                    self.nightly(1, *out, FAILING=failing)
                    self.assertEqual((self.summary()["result"], self.outcomes()), ("failed", {}))
                    self.assertIn("nightly: failed</h1>", self.read("out/index.html"))
                    self.assertFalse((self.folder / "out/junit.xml").exists())

    def test_an_interrupted_setup_leaves_no_earlier_report(self):
        self.nightly(0, "--out=out")
        self.program("ci/setup", "kill -TERM $PPID")
        self.nightly(143, "--out=out")
        self.assertFalse((self.folder / "out/summary.json").exists())

    def test_a_list_or_bad_usage_leaves_the_report(self):
        self.nightly(0, "--out=out")
        self.nightly(0, "--out=out", "--list")
        self.nightly(1, "--out=out", "--list", FAILING="cmake")
        for option in ("--quickly", "--only=b", "--baseline=absent", "--config=absent"):
            self.nightly(2, "--out=out", option)
        self.assertEqual(self.summary()["result"], "passed")

    def test_the_last_run_with_stages_is_the_default_baseline(self):
        self.plan(stage("a", printing(report("f"), 1)), setup_for("a", "ci/setup extra"))
        self.nightly(1, "--out=out")
        self.assertEqual(self.findings("status"), [("new",)])
        for failing in ("cmake", "extra"):
            self.nightly(1, "--out=out", FAILING=failing)
        for options in ([], ["--baseline", "out/summary.json"]):
            self.nightly(1, "--out=out", *options)
            self.assertEqual(self.findings("status"), [("known",)])

    def test_without_git_the_revision_is_githubs(self):
        for description, revision in (("v1-dirty", "v1-dirty"), ("", "0123abc")):
            self.nightly(0, "--out=out", DESCRIPTION=description, GITHUB_SHA="0123abc")
            self.assertEqual(self.summary()["revision"], revision)

    def test_clusterfuzzlite_runs_the_fuzzers_on_the_system_that_built_them(self):
        (tag,) = re.findall(r"(?m)^FROM .*:(.+)", self.read(ROOT / ".clusterfuzzlite/Dockerfile"))
        settings = self.read(ROOT / ".clusterfuzzlite/project.yaml")
        self.assertIn(f"base_os_version: {tag}\n", settings)
