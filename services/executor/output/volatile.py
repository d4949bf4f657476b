"""Removes the parts of an output line that change with the time or the JVM, not with the work.

Whatever differs between the baseline's runs is ignored anyway. These patterns cover what can be
equal in three quick runs by chance, such as the current minute, and what depends on the flags.
"""

import re
import time

MASK = "*"

_NUMBER = r"\d+(?:[.,]\d+)*"
_MONTH = (
    r"(?:Jan(?:uary)?|Feb(?:ruary)?|Mar(?:ch)?|Apr(?:il)?|May|June?|July?|Aug(?:ust)?"
    r"|Sep(?:t|tember)?|Oct(?:ober)?|Nov(?:ember)?|Dec(?:ember)?)\.?"
)
_WEEKDAY = r"(?:Mon|Tues?|Wed(?:nes)?|Thu(?:rs)?|Fri|Sat(?:ur)?|Sun)(?:day)?"
_TIME_UNIT = r"(?:(?:milli|micro|nano)?sec(?:ond)?s?|(?:milli|micro|nano)s|min(?:ute)?s?|hours?)"
_SIZE = rf"{_NUMBER} ?(?:[kmgt]i?b?|bytes?|b|%)(?!\w)"

_COLOUR = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_VOLATILE = re.compile(
    "|".join(
        (
            # Dates and times of day.
            r"(?<!\d)(?:\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d?/\d\d?/\d\d)"
            r"(?:[T_/-]\d\d(?:[-.:/]?\d\d){0,2}(?:[.,]\d+)?)?(?!\d)",
            r"(?<!\d)(?:20[2-9]\d[01]\d[0-3]\d|[0-3]\d[0-3]\d20[2-9]\d(?=[T_-]))"
            r"(?:[T_.-]?\d{2,6})?(?!\d)|^(?-i:[IWEF])[01]\d[0-3]\d\b",
            rf"\b(?:{_MONTH}[ -]+\d\d?|\d\d?[ /-]{_MONTH})(?:,?[ /-]\d{{4}})?(?!\w)",
            rf"\b{_WEEKDAY}\b",
            r"(?<!\d)\d\d?(?::\d\d){1,2}(?:[.,:]\d+)?(?:\s?(?:[AP]M|min|h)\b)?",
            # Durations and rates.
            rf"\bPT(?:{_NUMBER}[HMS])+",
            rf"(?<![\w.,]){_NUMBER} ?(?:[nuµμm]?s|(?-i:[mh])|{_TIME_UNIT})(?![a-z])(?:\d+[a-z]+)*",
            rf"(?<![\w.,]){_NUMBER}(?: ?[a-z]+){{0,2}} ?(?:/|per )(?:m?s|op|{_TIME_UNIT})\b",
            # Processes, threads and objects.
            r"\b(?:pid|tid|thread_?id|port)\W{1,3}\d+",
            r"(?:\b[\w.]{1,40}-){0,3}(?:thread|worker|exec)[-_ #\[]{0,2}\d+|\bmain\b",
            r"@[0-9a-f]{5,8}\b|\$\$Lambda[$/\w]*|\b0x[0-9a-f]{9,}",
        )
    ),
    re.IGNORECASE,
)
# Matches a number that has no unit, after a label such as "elapsed" or "heap".
_LABELLED = re.compile(
    rf"((?:time|elapsed|took|duration|latency|speed|throughput|\beta|(?!min\W){_TIME_UNIT}"
    r"|(?<!error )(?<!failure )(?<!hit )(?<!success )\brate|(?<![a-z])ms|(?-i:Ms)"
    r"|(?:memory|heap)(?:[a-z ]{1,30}(?=[:=]))?|\bmem|\bgcs?)"
    r"(?:[ _]?(?:stamp|taken|spent|used|usage|free|total|max|size|count|committed|bytes|[kmg]i?b))?"
    rf"(?: ?[(\[]\w+)?[\"')\]]{{0,2}}(?: ?[:=] ?| (?!{_NUMBER} [a-z]))[\"']?){_NUMBER}",
    re.IGNORECASE,
)
_ABOUT_MEMORY = re.compile(r"memory|\bmem\b|heap|\bgc\b|\b(?:rss|ram|cpu|free)\b", re.IGNORECASE)
_SIZES = re.compile(rf"(?<![\w.,]){_SIZE}", re.IGNORECASE)
_COLLECTION = re.compile(r"(?<=[\[{])[^\[\]{}]+(?=[\]}])")
_ADJACENT_MASKS = re.compile(r"\*(?:[ ,]{0,2}\*)+")
_EPOCH_SECONDS = re.compile(r"(?<![\d.])\d{10}(?!\d)")
_DAY_SECONDS = 24 * 3600

# Only this much of a line's start is searched to tell who printed it.
_PREFIX_LENGTH = 300
# The echo of a variable, warnings, and the JVM's log in either format.
_FROM_THE_JVM = re.compile(
    r"^(?:NOTE: )?Picked up \w+:|^(?:OpenJDK|Java HotSpot)\S* .*VM warning"
    r"|^(?:\[[^\]]*\])*\[(?:(?:trace|debug|info|warning) *\]\[[a-z,]+|gc[a-z,]*) *\]"
    r"|^\[\d+[.,]\d+s\]\[error *\]|\[(?:Full )?GC[ (]|^\W*Copy\W*[\d\W]*$"
)
# Flags, collectors and memory pools.
_MENTION = re.compile(
    r"-XX:|-Xm[sxn]\d|-Xlog|\bG1(?:GC)?\b|\bZGC\b|Shenandoah|\bPS [A-Z]|MarkSweep|ParNew"
    r"|(?:Serial|Parallel) ?GC|(?:Eden|Survivor) Space|Tenured Gen|(?i:garbage.?collector)"
    r"|\bCopy\b(?=.*(?i:collect|\bgc))|(?i:collect|\bgc).{0,20}\bCopy\b"
)
_FIELD = re.compile(r"[^,;|]*[,;|]")
_OF_THE_JVM = re.compile(r"gc|collect|heap|pool|jvm|java|arg|opt|flag|-D", re.IGNORECASE)


def without_volatile(line: str) -> str:
    """Return the line with a star for each time, date, duration, thread and amount of memory."""
    line = _COLOUR.sub("", line)
    if _ABOUT_MEMORY.search(line):
        line = _SIZES.sub(MASK, line)
    line = _LABELLED.sub(rf"\1{MASK}", _VOLATILE.sub(MASK, line))
    line = _EPOCH_SECONDS.sub(_unless_now, line)
    # The order of a hash table can follow identity hashes, which change with the collector.
    line = _COLLECTION.sub(lambda items: ", ".join(sorted(items[0].split(", "))), line)
    return " ".join(_ADJACENT_MASKS.sub(MASK, line).split())


def _unless_now(number: re.Match[str]) -> str:
    return MASK if abs(int(number[0]) - time.time()) < _DAY_SECONDS else number[0]


def is_jvm_line(line: str) -> bool:
    return bool(_FROM_THE_JVM.search(line, 0, _PREFIX_LENGTH))


def without_jvm_text(line: str) -> str:
    """Return only the fields of the line that come before any mention of the JVM or its flags."""
    if is_jvm_line(line):
        return ""
    if not (mention := _MENTION.search(line, 0, _PREFIX_LENGTH)):
        return line
    fields = _FIELD.findall(line, 0, mention.start())
    return "".join(field for field in fields if not _OF_THE_JVM.search(field))
