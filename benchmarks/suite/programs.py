"""The suite's batch jobs.

Each function writes a job's input to a scratch folder, and returns its command. `size` multiplies
the input. A job writes its files to the folder's `output`, which the function creates.
"""

import os
import re
import subprocess
import sys
import zipfile
from collections.abc import Callable
from pathlib import Path

from benchmarks.suite.fetch import FOLDER, home
from groningen.cli.commands.demo import JAR
from tests.support import jdks

INPUTS = Path(__file__).parent / "inputs"
# No decision about Groningen's design may rest on these. They are run only for published figures.
HELD_OUT = ("saxon", "pmd", "fop")
TENFOLD = 10


def java(version: int) -> str:
    if version not in jdks.homes():
        sys.exit(f"There is no JDK {version}. Run: python -m benchmarks.suite.fetch")
    return str(jdks.homes()[version] / "bin/java")


def _write(path: Path, text: str) -> str:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return str(path)


def _output(folder: Path) -> Path:
    (folder / "output").mkdir(parents=True, exist_ok=True)
    return folder / "output"


def _scaled(name: str, folder: Path, size: int, *counts: int) -> str:
    """Write a copy of an input in which these counts are multiplied, and return its path."""
    pattern = rf"\b({'|'.join(map(str, counts))})\b"
    text = re.sub(pattern, lambda count: str(size * int(count[0])), (INPUTS / name).read_text())
    return _write(folder / name, text)


def _logging_sources(folder: Path, size: int, ending: str = ".java") -> list[str]:
    """Write files of the JDK's java.util.logging and renamed copies, and return their paths."""
    with zipfile.ZipFile(Path(java(25)).parents[1] / "lib/src.zip") as archive:
        folders = ("java.logging/java/", "java.logging/sun/util/logging/internal/")
        texts = {n: archive.read(n).decode() for n in archive.namelist() if n.startswith(folders)}
    packages = re.compile(r"java.util.logging|sun.util.logging.internal")
    return [
        _write(folder / packages.sub(renamed, name), packages.sub(renamed, text))
        for renamed in (rf"\g<0>{suffix}" for suffix in ["", *range(1, size)])
        for name, text in texts.items()
        if name.endswith(ending)
    ]


def demo(folder: Path, size: int = 1) -> list[str]:
    """The bundled demo turns an access log into a report on visits."""
    return [java(17), "-jar", str(JAR), str(size)]


def h2(folder: Path, size: int = 1) -> list[str]:
    """H2 fills and queries an in-memory database of orders."""
    script = _scaled("orders.sql", folder, size, 5000, 30000)
    tool = ["-cp", f"{home('h2')}/h2.jar", "org.h2.tools.RunScript"]
    return [java(17), *tool, "-url", "jdbc:h2:mem:t", "-script", script, "-showResults"]


def javac(folder: Path, size: int = 1) -> list[str]:
    """The Java compiler compiles java.util.logging."""
    compiler = ["-m", "jdk.compiler/com.sun.tools.javac.Main", "-proc:none", "-nowarn"]
    options = ["-d", str(_output(folder)), "--patch-module", f"java.logging={folder}/java.logging"]
    return [java(25), *compiler, *options, *_logging_sources(folder, size)]


def rhino(folder: Path, size: int = 1) -> list[str]:
    """Rhino runs JavaScript that holds a large live set."""
    script = _scaled("customers.js", folder, size, 500000)
    return [java(25), "-jar", f"{home('rhino')}/rhino.jar", "-opt", "9", script]


def checkstyle(folder: Path, size: int = 1) -> list[str]:
    """Checkstyle checks the handlers of java.util.logging against its bundled Google style."""
    _logging_sources(folder, size, "Handler.java")
    tool = ["-cp", f"{home('checkstyle')}/*", "com.puppycrawl.tools.checkstyle.Main"]
    options = ["-c", "/google_checks.xml", "-o", f"{_output(folder)}/report.txt"]
    return [java(17), *tool, *options, f"{folder}/java.logging"]


def kotlinc(folder: Path, size: int = 1) -> list[str]:
    """The Kotlin compiler compiles a small module."""
    text = (INPUTS / "Orders.kt").read_text()
    for index in range(size):
        renamed = text.replace("package orders", f"package orders{index}")
        _write(folder / f"src/Orders{index}.kt", renamed)
    tool = ["-cp", f"{home('kotlinc')}/*", "org.jetbrains.kotlin.cli.jvm.K2JVMCompiler"]
    library = ["-no-stdlib", "-cp", f"{home('kotlinc')}/kotlin-stdlib.jar"]
    return [java(21), *tool, *library, "-d", str(_output(folder)), f"{folder}/src"]


def saxon(folder: Path, size: int = 1) -> list[str]:
    """Saxon builds an XML document of orders, and groups them."""
    sheet = _scaled("orders.xsl", folder, size, 120000, 5000)
    tool = ["-cp", f"{home('saxon')}/Saxon-HE.jar", "net.sf.saxon.Transform"]
    return [java(21), *tool, f"-xsl:{sheet}", "-it", f"-o:{_output(folder)}/report.xml"]


def pmd(folder: Path, size: int = 1) -> list[str]:
    """PMD checks the handlers of java.util.logging against its bundled quickstart rules."""
    _logging_sources(folder, size, "Handler.java")
    tool = ["-cp", f"{home('pmd')}/*", "net.sourceforge.pmd.cli.PmdCli", "check"]
    rules = ["-R", "rulesets/java/quickstart.xml", "--no-fail-on-violation"]
    options = ["--no-cache", "--no-progress", "-r", f"{_output(folder)}/report.txt"]
    return [java(21), *tool, *rules, *options, "-d", f"{folder}/java.logging"]


def fop(folder: Path, size: int = 1) -> list[str]:
    """FOP typesets invoices as a PDF."""
    lines = "".join(f'<line product="{n * 37 % 500}" quantity="{n % 5 + 1}"/>' for n in range(30))
    invoices = "".join(f'<invoice number="{n}">{lines}</invoice>\n' for n in range(40 * size))
    document = _write(folder / "invoices.xml", f"<invoices>\n{invoices}</invoices>\n")
    tool = ["-cp", f"{home('fop')}/*", "org.apache.fop.cli.Main"]
    files = ["-xml", document, "-xsl", str(INPUTS / "invoices.xsl")]
    return [java(17), *tool, *files, "-pdf", f"{_output(folder)}/invoices.pdf"]


def spark(folder: Path, size: int = 1) -> list[str]:
    """Spark, in local mode, joins orders with their customers and groups them."""
    distribution, jdk = FOLDER.with_name("spark") / "pyspark", Path(java(17)).parents[1]
    options = ["-proc:none", "-cp", f"{distribution}/jars/*", "-d", folder]
    subprocess.run([jdk / "bin/javac", *options, INPUTS / "Revenue.java"], check=True)
    subprocess.run([jdk / "bin/jar", "cf", "revenue.jar", "Revenue.class"], cwd=folder, check=True)
    os.environ.update(SPARK_HOME=str(distribution), SPARK_LOCAL_IP="127.0.0.1", JAVA_HOME=str(jdk))
    job = ["--class", "Revenue", "--master", "local[*]", f"{folder}/revenue.jar", str(size)]
    return [f"{distribution}/bin/spark-submit", *job]


PROGRAMS: dict[str, Callable[..., list[str]]] = {
    each.__name__: each
    for each in (demo, h2, javac, rhino, checkstyle, kotlinc, saxon, pmd, fop, spark)
}
