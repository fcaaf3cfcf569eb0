"""Splitting a run, and joining its reports and corpora."""

import shutil

from harness import NightlyTest, printing, report, stage


def learning(name, gained, lost):
    command = f"cd $(<current)/{name} && touch {gained} && rm {lost}"
    return stage(name, command, kind="fuzz", needs="build")


STAGES = [
    stage("build", "echo built", kind="build", seconds=1),
    stage("first", printing(report("f"), 1), needs="build", seconds=500),
    stage("second", printing(report("f"), 1), needs="build", seconds=500),
    learning("a", "new", "old"),
    learning("b", "other", "old"),
]


class ShardsTest(NightlyTest):
    def run_shards(self):
        for name in ("a/old", "a/kept", "b/old"):
            self.write(f"corpus/{name}", name)
        for shard in (1, 2):
            shutil.copytree(self.folder / "corpus", self.folder / f"corpus{shard}")
            self.write("current", f"corpus{shard}")
            self.drive(
                1, STAGES, f"--shard={shard}/2", f"--out=out{shard}", f"--corpus=corpus{shard}"
            )

    def test_every_stage_but_a_build_is_on_one_shard(self):
        for count in (1, 2, 3, 7):
            lists = [
                self.drive(0, STAGES, f"--shard={i + 1}/{count}", command="list").split()
                for i in range(count)
            ]
            names = [name for names in lists for name in names if name != "build"]
            self.assertEqual(sorted(names), ["a", "b", "first", "second"])
            self.assertTrue(all(names[0] == "build" for names in lists if names))
            self.assertEqual(max(map(len, lists)) - 1, -(-4 // count))

    def test_merging(self):
        self.run_shards()
        self.assertEqual(list(self.outcomes("out1").values()).count("on another shard"), 2)
        self.drive(1, STAGES, "out1", "out2", command="merge")
        self.assertEqual(
            list(self.outcomes().values()), ["passed", "failed", "failed", "passed", "passed"]
        )
        self.assertEqual(self.findings("kind", "count"), [("heap-use-after-free", 2)])
        for origin in self.summary()["findings"][0]["seen_in"]:
            self.assertEqual(self.read(f"out/{origin['log']}"), report("f"))
        corpus = self.folder / "corpus"
        self.assertEqual(
            sorted(str(path.relative_to(corpus)) for path in corpus.glob("*/*")),
            ["a/kept", "a/new", "b/other"],
        )

    def test_a_missing_shard_is_no_pass(self):
        self.drive(0, [stage(name, "true") for name in "ab"], "--shard=1/2", "--out=out1")
        self.write("out2/logs/setup.log", "")
        self.drive(3, [], "out1", "out2", command="merge")
        self.assertEqual(self.outcomes(), {"a": "passed", "b": "its shard is missing"})

    def test_a_shard_cannot_remove_files_outside_the_corpus(self):
        self.run_shards()
        self.write("out1/corpus-changes/removed", f"../plan\n{self.folder}/current\n")
        self.drive(1, STAGES, "out1", "out2", command="merge")
        self.assertTrue((self.folder / "plan").exists() and (self.folder / "current").exists())

    def test_only_shards_of_one_run_are_merged(self):
        stages = [stage("a", "true")]
        self.drive(0, stages, "--shard=1/2", "--out=one")
        self.revision = "2"
        self.drive(0, stages, "--shard=2/2", "--out=later")
        self.drive(0, stages, "--out=whole")
        self.write("future/summary.json", '{"version": 2}')
        self.write("broken/summary.json", "{")
        for folders, message in [
            (["one", "one"], "given twice"),
            (["one", "later"], "another run"),
            (["one", "--out=one"], "a folder of its own"),
            (["whole"], "not a shard"),
            (["absent"], "No such file"),
            ([], "no shard's report"),
            (["future"], "version 2"),
            (["broken"], "not a nightly's summary"),
        ]:
            self.assertIn(message, self.drive(2, stages, *folders, command="merge"))
