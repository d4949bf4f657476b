"""The console in Chromium, against `groningen serve` and real JVMs."""

import csv
import json
import re
import shlex
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from tests.support.browser import browser_page, serious_findings
from tests.support.processes import Servers, groningen
from tests.support.records import young_pauses


@pytest.mark.slow
def test_tuning_a_comparison_and_a_watch_from_their_forms_to_their_answers(
    tmp_path, chromium, axe, java, job
):
    with Servers(tmp_path, None) as servers, browser_page(chromium) as (page, errors):
        process = servers.start("", "--port", 0)
        servers.address(process)
        link, hosts = re.search(r"The console is at (\S+)", servers.log(process))[1], set()
        page.on("request", lambda request: hosts.add(urlsplit(request.url).netloc))

        def check(*, charts=0):
            expect(page.locator(".plot .cartesianlayer").nth(charts - 1)).to_have_count(
                min(charts, 1)
            )
            assert serious_findings(page, axe) == []

        def check_both_widths(*, charts=0):
            for width in (1280, 390):
                page.set_viewport_size({"width": width, "height": 800})
                check(charts=charts)
                assert page.evaluate("document.documentElement.scrollWidth") == width

        def press(name, role="button"):
            page.get_by_role(role, name=name).first.click()

        page.goto(link)
        expect(page.get_by_text("There are no pipelines yet")).to_be_visible()
        assert "key" not in page.url
        check()

        press("Create one", "link")
        page.get_by_label("Command", exact=True).fill(
            shlex.join([java, "-Xms400m", *job, "5", "200"])
        )
        page.get_by_label("Working directory").fill(str(tmp_path))
        page.get_by_label("Goal").select_option("Footprint")
        page.get_by_label("Id", exact=True).fill("orders")
        press("Show the plan")
        expect(page.get_by_text("up to 60 restarts").first).to_be_visible()
        check()
        with page.expect_navigation():
            page.get_by_label("Id", exact=True).press("Enter")
        press("Start this pipeline")

        page.get_by_label("Try your own flags").fill("-XX:+UseSerialGC -Xms8m -Xmn4m")
        press("Add candidate")
        expect(page.get_by_text("Added by hand")).to_be_visible()
        page.evaluate("window.isSameDocument = true")
        expect(page.get_by_text("The leader's fitness is about")).to_be_visible()
        assert page.evaluate("window.isSameDocument")
        press("Stop and restore")
        press("Stop for good")

        expect(page.get_by_role("button", name="Add candidate")).to_be_hidden()
        page.get_by_role("radiogroup").get_by_text("Flags", exact=True).click()
        press("Copy Flags")
        expect(page.get_by_text("Copied")).to_be_visible()
        copied = page.evaluate("navigator.clipboard.readText()")
        assert copied.startswith("-X")
        assert f"\n  {copied}\n" in groningen("pipeline", "verdict", "orders", cwd=tmp_path).stdout
        with page.expect_download() as download:
            press("History as CSV", "link")
        rows = list(csv.DictReader(download.value.path().read_text().splitlines()))
        assert f"'{copied}" in [row["flags"] for row in rows]
        check(charts=3)

        press("Switch between light and dark")
        page.set_viewport_size({"width": 390, "height": 800})
        check(charts=3)
        assert page.evaluate("document.documentElement.scrollWidth") == 390
        press("Over the baseline", "link")
        check(charts=3)

        press("GC log", "link")
        log = tmp_path / "<b>gc.log"
        log.write_bytes(young_pauses(0, 50))
        page.get_by_label("Drop a GC log").set_input_files(log)
        press("Analyse")
        expect(page.get_by_role("heading", level=1)).to_have_text(log.name)
        check(charts=3)
        for name in ("Fleet", "Replicas", "Watches", "Pipelines"):
            press(name, "link")
            expect(page.get_by_role("heading", level=1)).to_have_text(name)
            check()

        press("New comparison", "link")
        for arm, garbage in [("before", "50"), ("after", "400")]:
            command = shlex.join([java, "-Xmx64m", *job, "5", garbage])
            page.get_by_label(f"Command {arm}").fill(command)
        page.get_by_label("Working directory").fill(str(tmp_path))
        page.get_by_label("Most blocks").fill("8")
        press("Show the plan")
        check()
        press("Start this pipeline")
        expect(page.get_by_role("heading", name="It regressed")).to_be_visible()
        check_both_widths(charts=6)

        press("Watches", "link")
        press("Create one", "link")
        command = {"args": [java, "-Xms400m", *job, "5", "100"], "working_directory": str(tmp_path)}
        tuning = {"command": command, "budget": {"max_trial_count": 20}}
        file = tmp_path / "watch.json"
        file.write_text(json.dumps({"id": "shop", "pipeline": tuning}))
        page.get_by_label("Or upload a file").set_input_files(file)
        check()
        press("Create and tune")
        expect(page.get_by_role("link", name="recommendation.args")).to_be_visible()
        check_both_widths(charts=2)
        press("Watches", "link")
        check_both_widths()

        press("Log out")
        expect(page.get_by_label("Token")).to_be_visible()
        assert "401" in errors.pop()

        report = tmp_path / "report.html"
        assert groningen("pipeline", "report", "orders", report, cwd=tmp_path).returncode == 0
        page.goto(report.as_uri())
        check(charts=3)
        assert errors == []
        assert hosts == {urlsplit(link).netloc, ""}
