"""Loads the presets, and reads and rewrites a framework's command line by them."""

import re
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePath
from typing import NamedTuple


@dataclass(frozen=True)
class Mode:
    """One way of running a framework's jobs, such as on this host alone or on a cluster."""

    # The mode applies if each of these settings matches its regular expression.
    when: Mapping[str, str] = field(default_factory=dict)
    # Why a job can't be tuned in this mode.
    refusal: str = ""
    # The settings to search, with their values. None of them may change a job's result.
    parameters: Mapping[str, Sequence[str]] = field(default_factory=dict)
    # The name for the JVMs that work on other hosts, and the setting that gives them flags.
    unmeasured_part: str = ""
    worker_flags_setting: str = ""


class _Option(NamedTuple):
    words: Sequence[str]
    # The setting that the option gives a value, or else the option's own name.
    name: str
    value: str


@dataclass(frozen=True)
class Preset:
    """How settings, flags and memory reach the JVMs that a framework's launcher starts."""

    # The launcher's file names.
    programs: Sequence[str]
    # The options that take NAME=VALUE. The first is the one that is written.
    setting_options: Sequence[str]
    # The options that take no value.
    switches: Sequence[str]
    # What the name of each of the framework's settings begins with.
    setting_prefix: str
    # Settings that aren't on the command line come from the file that this option names, or else
    # from the first of these paths whose variables are set. PROGRAM_HOME is the launcher's.
    settings_file_option: str
    settings_files: Sequence[str]
    # With this switch, the usual file is read beside the one that is named.
    usual_file_switch: str
    # The settings for the flags and for the maximum heap of the JVM that the launcher starts.
    flags_setting: str
    heap_setting: str
    # The options that stand for a setting, and override it.
    aliases: Mapping[str, str]
    # The environment variables that stand for a setting, unless a file or the command has it.
    variables: Mapping[str, str]
    defaults: Mapping[str, str]
    modes: Sequence[Mode]

    def mode(self, settings: Mapping[str, str]) -> Mode:
        """Return the first mode that applies under these settings."""
        return next(
            mode
            for mode in self.modes
            if all(re.fullmatch(text, settings.get(name, "")) for name, text in mode.when.items())
        )

    def settings_in(self, command: Sequence[str]) -> dict[str, str]:
        """Return the values that the command gives to settings, and to its other options."""
        options = sorted(self._options(command), key=self._is_alias)
        return {each.name: each.value for each in options}

    def with_settings(self, command: Sequence[str], settings: Mapping[str, str]) -> list[str]:
        """Return the command with these settings, in place of any values that it gave them."""
        options = list(self._options(command))
        kept = [word for each in options if each.name not in settings for word in each.words]
        added = [word for each in self.options_for(settings) for word in each]
        return [command[0], *kept, *added, *command[1 + sum(len(e.words) for e in options) :]]

    def options_for(self, settings: Mapping[str, str]) -> list[tuple[str, str]]:
        """Return the two words that give each of the settings on a command line."""
        return [(self.setting_options[0], f"{name}={settings[name]}") for name in sorted(settings)]

    def _is_alias(self, option: _Option) -> bool:
        return option.words[0].partition("=")[0] in self.aliases

    def _options(self, command: Sequence[str]) -> Iterator[_Option]:
        """Yield the launcher's options, which end at the name of the application."""
        index = 1
        while index < len(command) and command[index].startswith("-"):
            name, has_value, value = command[index].partition("=")
            words = command[index : index + (1 if has_value or name in self.switches else 2)]
            value = value if has_value else words[-1]
            if name in self.setting_options:
                name, _, value = value.partition("=")
            yield _Option(words, self.aliases.get(name, name), value)
            index += len(words)


def _load(path: Path) -> Preset:
    fields = tomllib.loads(path.read_text())
    return Preset(modes=[Mode(**each) for each in fields.pop("modes")], **fields)


PRESETS = [_load(path) for path in sorted(Path(__file__).parent.glob("*.toml"))]


def preset_for(command: Sequence[str]) -> Preset | None:
    """Return the preset of the framework whose launcher the command runs, if there is one."""
    program = PurePath(command[0]).name if command else ""
    return next((each for each in PRESETS if program in each.programs), None)


def mode_of(command: Sequence[str], settings: Mapping[str, str]) -> Mode:
    """Return the mode in which a command runs, which is empty if it launches no framework."""
    preset = preset_for(command)
    return preset.mode(settings) if preset else Mode()


def is_framework_setting(command: Sequence[str], name: str) -> bool:
    """Return whether a parameter's name is that of a setting of the command's framework."""
    preset = preset_for(command)
    return preset is not None and name.startswith(preset.setting_prefix)
