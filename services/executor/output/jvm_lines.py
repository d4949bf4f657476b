"""Removes the parts of an output line that change with the JVM's flags, not the program's work."""

import re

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
