"""Condenses a program's output to a digest and a list of errors, quickly and in bounded memory."""

import collections
import re
import zlib
from collections.abc import Iterable, Mapping, Sequence

from groningen.hotspot.probing.environment import redact
from groningen.launcher.relay import OUT_OF_DIRECT_MEMORY
from groningen.masking import known
from groningen.masking.texts import is_distinctive, secrets_in_text
from groningen.services.executor.output.volatile import (
    is_jvm_line,
    without_jvm_text,
    without_volatile,
)
from groningen.v1.work_pb2 import LineTemplate, OutputDigest, Work

# An output within these bounds is analysed whole. For a longer one, only its two ends are.
MAX_LINE_COUNT = 5000
MAX_BYTES = 1 << 19
_MAX_TEMPLATE_COUNT = 1000
# Beyond this, checksumming each line would slow the writer, so the size replaces the checksum.
_MAX_SUMMED_BYTES = 1 << 24
_END_LINE_COUNT = 100
# The templates of this many lines at each end keep an example.
_EXAMPLE_LINE_COUNT = 15
_EXAMPLE_LENGTH = 200
_QUOTED_LENGTH = 300
# A line with more numbers than this wraps around, so that several share a checksum.
_PLACE_COUNT = 16
_PIECE_BYTES = 1 << 17

_WORD = re.compile(r"[\w.-]+")
_DIGIT = re.compile(r"\d")
_TROUBLE = re.compile(
    r"error|exception|\bfail|fatal|severe|\bwarn|abort|\bskip|truncat|\bdropp|incomplete|partial"
    r"|out of memory|(not|n't) enough|insufficient|too (small|little)|giving up|fall(ing)? ?back",
    re.IGNORECASE,
)
_UNCAUGHT = re.compile(rb'Exception in thread "[^\n]{0,500}?" ([\w.$]+)[^\r\n]{0,5000}')
_DIRECT_MEMORY_LINE = re.compile(OUT_OF_DIRECT_MEMORY.pattern + rb".{0,5000}")
_MAX_EXCEPTION_COUNT = 20

_OUT_OF_MEMORY = re.compile(r'^Exception in thread ".*" (java\.lang\.OutOfMemoryError.*)', re.M)
_MAIN_FAILED = re.compile(
    r'^(Exception in thread "main" .*|Error: Could not find or load main class .*)', re.M
)


class OutputReader:
    def __init__(self) -> None:
        self._exception_lines: dict[str, bytes] = {}
        self._direct_memory_line = b""
        self._unfinished = b""
        self._head: list[bytes] = []
        self._tail: collections.deque[bytes] = collections.deque(maxlen=_END_LINE_COUNT)
        self._line_count = self._byte_count = self._checksum = 0

    @property
    def uncaught_exceptions(self) -> dict[str, str]:
        return {name: _quoted(line) for name, line in self._exception_lines.items()}

    @property
    def direct_memory_error(self) -> str:
        return _quoted(self._direct_memory_line)

    def feed(self, chunk: bytes) -> None:
        text = self._unfinished + chunk
        is_counted_only = self._byte_count > _MAX_SUMMED_BYTES + MAX_BYTES
        *lines, self._unfinished = text.rsplit(b"\n", _END_LINE_COUNT if is_counted_only else -1)
        if is_counted_only and len(lines) == _END_LINE_COUNT:
            earlier = lines.pop(0)
            self._line_count += earlier.count(b"\n") + 1
            self._byte_count += len(earlier) + 1
        if len(text) > _PIECE_BYTES and max(map(len, [self._unfinished, *lines])) > _PIECE_BYTES:
            lines = [piece for line in [*lines, self._unfinished] for piece in _pieces(line)]
            self._unfinished = lines.pop()
        self._scan(text[: len(text) - len(self._unfinished)])
        self._take(lines)

    def digest(self, parameters: Mapping[str, str] | None = None) -> OutputDigest:
        """Return the digest of the whole output. Call this after the stream has ended.

        The value of one of the `parameters` is left out where a line has it as NAME=VALUE.
        """
        if self._unfinished:
            self.feed(b"\n")
        for name, value in (parameters or {}).items():
            self._head = [_without_echo(line, name, value) for line in self._head]
        if any(b"PRIVATE KEY" in line for line in (*self._head, *self._tail)):
            # Lines are masked one by one, and a key's inner lines can't be recognised alone.
            whole = _text(b"\n".join([*self._head, *self._tail]))
            known.learn(filter(is_distinctive, secrets_in_text(whole)))
        if any(b"\0" in line for line in self._head):
            # Compare binary output by size, since an archive or an image may embed the time.
            return OutputDigest(templates=_templates([f"{self._byte_count} bytes of binary data"]))
        if len(self._head) == self._line_count:
            templates = _templates(lines := _program_lines(self._head))
            if len(templates) <= _MAX_TEMPLATE_COUNT:
                return OutputDigest(line_count=len(lines), templates=templates)
        return self._partial_digest()

    def _take(self, lines: list[bytes]) -> None:
        if len(self._head) == self._line_count:
            size = self._byte_count
            for line in lines[: MAX_LINE_COUNT - len(self._head)]:
                if (size := size + len(line) + 1) > MAX_BYTES:
                    break
                self._head.append(line)
        self._tail.extend(lines[-_END_LINE_COUNT:])
        self._line_count += len(lines)
        self._byte_count += sum(map(len, lines)) + len(lines)
        self._checksum += sum(map(zlib.crc32, lines))

    def _scan(self, text: bytes) -> None:
        for match in _UNCAUGHT.finditer(text):
            if len(self._exception_lines) < _MAX_EXCEPTION_COUNT:
                self._exception_lines.setdefault(match[1].decode(), match[0])
        if b"MemoryError" in text and (error := _DIRECT_MEMORY_LINE.search(text)):
            self._direct_memory_line = self._direct_memory_line or error[0]

    def _partial_digest(self) -> OutputDigest:
        head = self._head[:_END_LINE_COUNT]
        ends = [line[: MAX_BYTES // (2 * _END_LINE_COUNT)] for line in (*head, *self._tail)]
        echoes = [line for line in head if b"Picked up " in line]
        texts = [_text(line) for line in ends if line not in echoes]
        byte_count = self._byte_count - sum(len(line) + 1 for line in echoes)
        checksum = (self._checksum - sum(map(zlib.crc32, echoes))) % (1 << 64)
        # If the ends have lines from the JVM, assume that the middle has some too.
        has_jvm_lines = any(map(is_jvm_line, texts))
        return OutputDigest(
            partial=True,
            templates=_templates(_program_lines(ends)),
            line_count=0 if has_jvm_lines else self._line_count - len(echoes),
            checksum=checksum if byte_count < _MAX_SUMMED_BYTES else byte_count,
            volatile_checksum=zlib.crc32(" ".join(_volatile_words(texts)).encode()),
        )


def _without_echo(line: bytes, name: str, value: str) -> bytes:
    pattern = (
        rf"(?i)(?<![a-z0-9])({re.escape(name)}[\"']? ?[=:] ?[\"']?){re.escape(value)}(?!\.?\w)"
    )
    return re.sub(pattern.encode(), rb"\1*", line)


def _volatile_words(lines: Iterable[str]) -> list[str]:
    """List the words that are ignored when outputs are compared, such as times and dates."""
    found = (
        {*line.split()} - {*without_volatile(without_jvm_text(line)).split()} for line in lines
    )
    return sorted(set().union(*found))


def _pieces(line: bytes) -> list[bytes]:
    return [line[at : at + _PIECE_BYTES] for at in range(0, len(line) or 1, _PIECE_BYTES)]


def _text(line: bytes) -> str:
    return line.decode(errors="replace")


def _quoted(line: bytes) -> str:
    """Mask a line's secrets and then shorten it, since a cut secret wouldn't be recognised."""
    return redact(_text(line))[:_QUOTED_LENGTH] if line else ""


def _program_lines(lines: Iterable[bytes]) -> list[str]:
    """Return the program's own non-blank lines, with only the last state of a progress bar."""
    texts = (_text(line.rstrip(b"\r").rpartition(b"\r")[2]) for line in lines)
    kept = []
    for text in filter(str.strip, texts):
        # Drop a line about the JVM if only a prefix is left, as it is repeated for each collector.
        rest = without_jvm_text(text)
        if rest == text or _DIGIT.search(without_volatile(rest)) or _TROUBLE.search(rest):
            kept.append(rest)
    return kept


def _templates(lines: Sequence[str]) -> list[LineTemplate]:
    templates: dict[str, LineTemplate] = {}
    first_numbers: dict[str, list[str]] = {}
    for index, line in enumerate(lines):
        words, numbers = _split_numbers(without_volatile(line))
        if (template := templates.get(words)) is None:
            first_numbers[words] = numbers
            template = templates[words] = LineTemplate(
                checksum=zlib.crc32(words.encode()),
                word_count=len(words.split()),
                number_checksums=[0] * min(len(numbers), _PLACE_COUNT),
                reports_trouble=bool(_TROUBLE.search(words)),
                uniform=True,
            )
        template.line_count += 1
        template.uniform &= numbers == first_numbers[words]
        sums = template.number_checksums
        for place, number in enumerate(numbers):
            at = place % _PLACE_COUNT
            sums[at] = (sums[at] + zlib.crc32(number.encode())) % (1 << 32)
        is_at_an_end = min(index, len(lines) - 1 - index) < _EXAMPLE_LINE_COUNT
        if is_at_an_end or (template.reports_trouble and len(templates) < _END_LINE_COUNT):
            template.example = redact(line.strip())[:_EXAMPLE_LENGTH]
    return list(templates.values())


def _split_numbers(line: str) -> tuple[str, list[str]]:
    """Return the line with each word that has a digit replaced by NUL, and the replaced words."""
    numbers: list[str] = []

    def take(word: re.Match[str]) -> str:
        if not _DIGIT.search(word[0]):
            return word[0]
        numbers.append(word[0])
        return "\0"

    return _WORD.sub(take, line.replace("\0", " ")), numbers


def record_fatal_errors(work: Work, stderr_tail: str) -> None:
    """Record in `work` any OutOfMemoryError or failed main thread in stderr, masking secrets."""
    # A start script can hide its JVM's exit status, and a program that dies early looks fast.
    if match := _OUT_OF_MEMORY.search(stderr_tail):
        work.out_of_memory_error = redact(match[1])
    if match := _MAIN_FAILED.search(stderr_tail):
        work.main_failure = redact(match[1])
