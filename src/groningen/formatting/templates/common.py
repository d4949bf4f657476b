"""The English of the reasons that only carry or join other texts."""

from groningen.formatting.templates import Template

TEMPLATES: dict[str, Template] = {
    "TEXT": "{text}",
    "SENTENCES": lambda parts: " ".join(filter(None, parts)),
}
