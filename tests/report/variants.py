"""The ways in which people keep a log."""


def prefixed(prefix):
    return lambda log: "".join(
        prefix.format(s=i % 60, i=i) + line for i, line in enumerate(log.splitlines(True))
    )


def coloured(log):
    lines = (f"\x1b[1m\x1b[31m{line[:9]}\x1b[0m{line[9:]}\x1b[K\n" for line in log.splitlines())
    return "\x1b]0;a title\x07\x1b(B" + "".join(lines)


def with_chatter(log):
    chatter = [
        "epoch 3: loss 0.25",
        "#4096\tpulse  cov: 12 ft: 14 corp: 3/9b exec/s: 2048 rss: 30Mb",
        "[ RUN      ] Suite.Case",
        "panic: runtime error: index out of range [5] with length 3",
        "+ grep -c 'ERROR: AddressSanitizer: heap' old.log",
        '{"level": "info", "stacks": 3}',
        "",
    ]
    return "".join(f"{line}\n{chatter[i % 7]}\n" for i, line in enumerate(log.splitlines()))


VARIANTS = {
    "colour": coloured,
    "CRLF": lambda log: log.replace("\n", "\r\n"),
    "CRLF twice": lambda log: log.replace("\n", "\r\r\n"),
    "CR": lambda log: log.replace("\n", "\r"),
    "BOM": lambda log: "\ufeff" + log,
    "UTF-16": lambda log: log.replace("\n", "\r\n").encode("utf-16"),
    "UTF-16 BE without a BOM": lambda log: log.encode("utf-16-be"),
    "UTF-16 cut in a character": lambda log: (log + "\U0001f600").encode("utf-16")[:-1],
    "UTF-32": lambda log: log.encode("utf-32"),
    "Latin-1 and NULs": lambda log: b"\0\0\0\0caf\xe9\n" + log.encode(),
    "no last line end": lambda log: log.rstrip("\n"),
    "no blank lines": lambda log: log.replace("\n\n", "\n"),
    "no-break spaces": lambda log: log.replace(" ", "\u00a0"),
    "no indents": lambda log: "".join(line.lstrip(" ") for line in log.splitlines(True)),
    "blanks at line ends": lambda log: log.replace("\n", " \t\n"),
    "progress marks first": lambda log: "." * 3_000_000 + "\n" + log,
    "chatter": with_chatter,
    "CTest": prefixed("12: "),
    "GitHub": prefixed("2026-01-31T08:15:{s:02}.1234567Z "),
    "GitHub's command line": prefixed("test (asan)\tRun ctest\t2026-01-31T08:15:{s:02}.12Z 3: "),
    "Jenkins": prefixed("[2026-01-31T08:15:{s:02}.123Z] "),
    "a time of day": prefixed("08:15:{s:02}  "),
    "a date and a time": prefixed("2026-01-31 08:15:{s:02},123 "),
    "ts": prefixed("Jan 31 08:15:{s:02} "),
    "the journal": prefixed("Jan  3 08:15:{s:02} build7 server[4121]: "),
    "the kernel's style": prefixed("[ {i}.250000] "),
    "Docker": prefixed("#12 {i}.345 "),
    "Compose": prefixed("web-1  | "),
    "MPI": prefixed("[1,0]<stderr>:"),
    "a death test": prefixed("[  DEATH   ] "),
    "a logger": prefixed("2026-01-31 08:15:{s:02} INFO worker.py:31 - "),
    "TAP": prefixed("# "),
    "UTF-16 after UTF-8": lambda log: b"starting\n" + log.replace("\n", "\r\n").encode("utf-16"),
    "quoted in mail": prefixed("> "),
    "all at once": lambda log: prefixed("[08:15:{s:02}] 12: ")(coloured(with_chatter(log)))
    .replace("\n", "\r\n")
    .encode("utf-16"),
}
