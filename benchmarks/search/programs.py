"""Real programs to tune. Three are Debian's: libh2-java, librhino-java and libsaxonhe-java."""

import os
import zipfile
from pathlib import Path

from tests.support import jdks

INPUTS = Path(__file__).parent / "inputs"
JARS = Path("/usr/share/java")


def _java(version):
    return str(jdks.homes()[version] / "bin/java")


def h2(folder):
    """A database. H2_SCRIPT names the SQL that it runs."""
    script = str(Path(os.environ["H2_SCRIPT"]).resolve())
    tool = ["-cp", f"{JARS}/h2.jar", "org.h2.tools.RunScript"]
    return [_java(17), *tool, "-url", "jdbc:h2:mem:t", "-script", script]


def javac(folder):
    """A compiler, on the JDK's own java.util.logging."""
    with zipfile.ZipFile(jdks.homes()[25] / "lib/src.zip") as archive:
        names = [name for name in archive.namelist() if name.startswith("java.logging/java/")]
        archive.extractall(folder, names)
    compiler = ["-m", "jdk.compiler/com.sun.tools.javac.Main", "-proc:none", "-nowarn"]
    module = ["--patch-module", f"java.logging={folder}/java.logging"]
    sources = [f"{folder}/{name}" for name in names]
    return [_java(25), *compiler, "-d", f"{folder}/classes", *module, *sources]


def rhino(folder):
    """A JavaScript engine, with a large live set."""
    return [_java(25), "-jar", f"{JARS}/js.jar", "-opt", "9", f"{INPUTS}/customers.js"]


def saxon(folder):
    """An XML transformer."""
    tool = ["-cp", f"{JARS}/Saxon-HE.jar", "net.sf.saxon.Transform"]
    return [_java(21), *tool, f"-xsl:{INPUTS}/orders.xsl", "-it", "-o:/dev/null"]


# Each takes a scratch folder, and gives the command.
PROGRAMS = {each.__name__: each for each in (h2, javac, rhino, saxon)}
# No decision about the search may rest on this one.
HELD_OUT = "saxon"
