"""H2 on JDK 25, with scripts that differ in their size and in their mix of work."""

import json
import random

from tests.support import jdks
from tests.support.processes import groningen

JAR = "/usr/share/java/h2.jar"
_SCRIPT = """
CREATE TABLE customer(id INT PRIMARY KEY, name VARCHAR(40), region INT);
CREATE TABLE orders(id INT PRIMARY KEY, customer INT, amount DECIMAL(10,2), note VARCHAR(80));
INSERT INTO customer SELECT X, 'customer-' || X, MOD(X, 50) FROM SYSTEM_RANGE(1, {customers});
INSERT INTO orders SELECT X, MOD(X * 7919, {customers}) + 1, MOD(X * 31, 10000) / 100.0,
    'order note ' || X FROM SYSTEM_RANGE(1, {orders});
UPDATE orders SET amount = amount + 1 WHERE id <= {updated};
SELECT customer, MAX(note) FROM orders WHERE id <= {sorted} GROUP BY customer ORDER BY 2 LIMIT 10;
DELETE FROM orders WHERE id <= {deleted};
"""
_JOIN = """SELECT c.region, SUM(o.amount) FROM orders o JOIN customer c ON c.id = o.customer
    WHERE o.id > {} GROUP BY c.region;
"""


def tool(name):
    return str(jdks.homes()[25] / "bin" / name)


def command(folder, jar=JAR, script="{input}"):
    run = ["org.h2.tools.RunScript", "-url", "jdbc:h2:mem:t", "-script", script]
    return [tool("java"), "-Xmx1g", "-cp", f"{jar}:{folder}", *run]


def write_inputs(folder, name, count):
    """Write SQL scripts of 1,000 to 200,000 orders, seeded by `name`. Return their options."""
    draw, options = random.Random(name), []
    for index in range(count):
        orders = round(1_000 * 200 ** draw.random())
        shares = {each: draw.randint(1, orders // 2) for each in ("updated", "sorted", "deleted")}
        script = _SCRIPT.format(customers=draw.randint(50, orders // 4), orders=orders, **shares)
        script += "".join(map(_JOIN.format, range(draw.randint(1, 4))))
        (folder / f"{name}-{index}.sql").write_text(script)
        options += ["--input", f"{name}-{index}.sql"]
    return options


def trace(folder, name, *args):
    """Return the JSON of `groningen trace`, reusing the folder's saved output if there is one."""
    answer = folder / f"{name}.json"
    if not answer.exists():
        result = groningen("trace", args[0], "--json", *args[1:], cwd=folder)
        assert result.returncode in (0, 3, 4), result.stderr
        answer.write_text(result.stdout)
    return json.loads(answer.read_text())


def collect(folder):
    """Trace H2 in full, select a filter, run with it, and fit a model. Return the result."""
    folder.mkdir(exist_ok=True)
    options = [*write_inputs(folder, "model", 30), "--model", "model.json", "--output", "runs.csv"]
    return trace(folder, "collected", "collect", *options, "--", *command(folder))["trace"]
