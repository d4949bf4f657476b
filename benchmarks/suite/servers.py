"""The suite's servers. In a command and a URL, `{port}` stands for the server's port."""

import json
import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from benchmarks.suite.fetch import home
from benchmarks.suite.programs import java

REQUESTS_PER_SECOND = 200


@dataclass(frozen=True)
class Server:
    """A server's command, and the URL to put under load.

    If there are `requests`, they are sent in turn to the URL's host. Each is a method, a path and
    a body, which is JSON or empty.
    """

    command: list[str]
    url: str
    requests: Sequence[tuple[str, str, str]] = ()

    def load_options(self, folder: Path) -> list[str]:
        """Return the options of `groningen tune` for this load, and write the file they name."""
        options = ["--url", self.url, "--rate", str(REQUESTS_PER_SECOND)]
        if not self.requests:
            return options
        entries = (
            f"{method} {path}\n" + (body and f"Content-Type: application/json\n\n{body}\n")
            for method, path, body in self.requests
        )
        (folder / "requests.http").write_text("###\n".join(entries))
        return [*options, "--requests", str(folder / "requests.http")]


def shop(folder: Path) -> Server:
    """A Spring Boot service lists a customer's orders as JSON, from a join through JPA."""
    command = [java(21), "-jar", f"{home('shop')}/shop.jar", "--server.port={port}"]
    return Server(command, "http://127.0.0.1:{port}/customers/42/orders")


def shop_mixed(folder: Path) -> Server:
    """The same service lists the orders of 190 customers, and every 20th request places one.

    Other customers place the orders, so that the lists keep their length.
    """
    requests = []
    for customer in range(1, 201):
        basket = [{"product": customer + 100 * n, "quantity": n + 1} for n in range(3)]
        method, body = ("GET", "") if customer % 20 else ("POST", json.dumps(basket))
        requests.append((method, f"/customers/{customer}/orders", body))
    return replace(shop(folder), requests=requests)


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


SERVERS: dict[str, Callable[[Path], Server]] = {
    each.__name__: each for each in (shop, shop_mixed, tomcat)
}
