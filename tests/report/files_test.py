"""Files and folders that are not plain logs are read, or refused with the cause."""

import base64
import bz2
import ctypes
import gzip
import io
import json
import lzma
import os
import random
import tarfile
import zipfile
import zlib

from harness import ReportTest, asan

LOG = asan("blur /p/a.c:6").encode()
NOISE = b"\x07" + random.Random(1).randbytes(300)
PROGRAM = b"\x7fELF\2\1\1\0\nAddressSanitizer:DEADLYSIGNAL\n"


def tar(layout):
    data, member = io.BytesIO(), tarfile.TarInfo("log")
    member.size = len(LOG)
    with tarfile.open(fileobj=data, mode="w", format=layout) as archive:
        archive.addfile(member, io.BytesIO(LOG))
    return data.getvalue()


def zipped():
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("log", LOG)
    return data.getvalue()


def obey_modes():
    """Takes away root's right to read any file. Other users never had it."""
    drop_capability, override_modes, read_and_search = 24, 1, 2
    for capability in (override_modes, read_and_search):
        ctypes.CDLL(None).prctl(drop_capability, capability, 0, 0, 0)


class FilesTest(ReportTest):
    def link(self, name, target):
        (self.folder / name).parent.mkdir(exist_ok=True)
        (self.folder / name).symlink_to(target)

    def test_what_is_not_text_is_refused_by_name(self):
        for cause, data in [
            ("gzip", gzip.compress(LOG)),
            *(("bzip2", bz2.compress(LOG, level)) for level in range(1, 10)),
            ("xz", lzma.compress(LOG)),
            ("lzma", lzma.compress(LOG, lzma.FORMAT_ALONE)),
            *(("zlib", zlib.compress(LOG, level)) for level in (1, 6, 9)),
            ("zstd", b"\x28\xb5\x2f\xfd" + NOISE),
            ("lz4", b"\x04\x22\x4d\x18" + NOISE),
            ("7z", b"7z\xbc\xaf\x27\x1c" + NOISE),
            ("zip", zipped()),
            ("tar", tar(tarfile.GNU_FORMAT)),
            ("tar", tar(tarfile.PAX_FORMAT)),
            ("base64", base64.encodebytes(LOG)),
            ("not text", zlib.compress(LOG)[2:]),
            ("not text", NOISE),
            ("not text", bytes(4096)),
            ("core dump", PROGRAM),
            ("compressed data starts on line 1001", b"fine\n" * 1000 + gzip.compress(LOG)),
            ("gzip", b'<?xml version="1.0"?>\n<Value encoding="base64" compression="gzip">eJw='),
        ]:
            with self.subTest(cause):
                self.assert_refused(f"'logs/data': .*{cause}", self.write("logs/data", data))
                self.assert_refused(f"'logs/data': .*{cause}", "logs")
                self.assertEqual(self.report("-", input=data).returncode, 2)

    def test_text_with_odd_bytes_is_a_log(self):
        for data in (
            b"test passed\n" * 500 + NOISE,
            "\u6d4b\u8bd5\u901a\u8fc7\n".encode("gbk") * 50,
            b"50%\b\b\b" * 50,
            b"F" * 80,
        ):
            self.assertEqual(self.groups(data), [])

    def test_other_files_in_a_folder_of_logs(self):
        self.write("logs/core", PROGRAM)
        self.write("logs/passed", "ok\n")
        result = self.report("logs")
        self.assertEqual(result.returncode, 0)
        self.assertIn(b"skipped 'logs/core'", result.stderr)

        self.write("logs/crash-1f", NOISE)
        self.assert_refused("crash-1f': it is not text", "logs")
        self.write("logs/failed", LOG)
        result = self.report("logs")
        self.assertEqual(result.returncode, 66)
        self.assertIn(b"crash-1f': it is not text", result.stderr)

    def test_links_are_followed_and_each_file_is_read_once(self):
        self.write("job/a", LOG)
        self.write("b", LOG)
        self.write("logs/z", LOG)
        for name, target in {
            "logs/job": "../job",
            "logs/b": "../b",
            "logs/latest": "z",
            "logs/self": ".",
            "job/back": "../logs",
        }.items():
            self.link(name, target)
        group = json.loads(self.report("--json", "-", "logs").stdout)
        self.assertEqual([o["log"] for o in group["seen_in"]], ["logs/b", "logs/job/a", "logs/z"])
        self.assert_refused("in the folder of logs", "--json", "job/out", "logs")
        self.assert_refused("both a log and an output", "--json", "b", "logs")

    def test_a_folder_that_cannot_be_read_whole_is_refused(self):
        for folder in ("dangling", "loop", "pipe"):
            self.write(f"{folder}/passed", "ok\n")
        self.link("dangling/log", "gone")
        self.link("loop/log", "log")
        os.mkfifo(self.folder / "pipe/log")
        (self.folder / "empty/inner").mkdir(parents=True)
        self.assert_refused("'dangling/log': No such file", "dangling")
        self.assert_refused("'loop/log': Too many levels", "loop")
        self.assert_refused("'pipe/log': it is a pipe", "pipe")
        self.assert_refused("'empty': the folder has no files", "empty")

    def test_what_may_not_be_read_is_refused(self):
        self.write("logs/inner/log", LOG)
        for name in ("logs/inner/log", "logs/inner"):
            (self.folder / name).chmod(0)
            self.assert_refused(f"'{name}': Permission denied", "logs", preexec_fn=obey_modes)
