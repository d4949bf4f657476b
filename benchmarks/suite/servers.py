"""The suite's servers. In a command and a URL, `{port}` stands for the server's port."""

import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from benchmarks.suite.fetch import home
from benchmarks.suite.programs import java

REQUESTS_PER_SECOND = 200


@dataclass(frozen=True)
class Server:
    """A server's command, and the URL to put under load."""

    command: list[str]
    url: str


def shop(folder: Path) -> Server:
    """A Spring Boot service lists a customer's orders as JSON, from a join through JPA."""
    command = [java(21), "-jar", f"{home('shop')}/shop.jar", "--server.port={port}"]
    return Server(command, "http://127.0.0.1:{port}/customers/42/orders")


def tomcat(folder: Path) -> Server:
    """Tomcat serves one of its example servlets. Only its ports differ from the distribution's."""
    tomcat = home("tomcat")
    for part in ("conf", "temp", "webapps/examples"):
        shutil.copytree(tomcat / part, folder / part, dirs_exist_ok=True)
    settings = (folder / "conf/server.xml").read_text().replace('port="8005"', 'port="-1"')
    settings = settings.replace('port="8080"', 'address="127.0.0.1" port="${http.port}"')
    (folder / "conf/server.xml").write_text(settings)
    command = [
        *(java(17), "-cp", f"{tomcat}/bin/bootstrap.jar:{tomcat}/bin/tomcat-juli.jar"),
        *(f"-Dcatalina.home={tomcat}", f"-Dcatalina.base={folder}", "-Dhttp.port={port}"),
        *("org.apache.catalina.startup.Bootstrap", "start"),
    ]
    return Server(command, "http://127.0.0.1:{port}/examples/servlets/servlet/RequestHeaderExample")


SERVERS: dict[str, Callable[[Path], Server]] = {each.__name__: each for each in (shop, tomcat)}
