"""The console, in a real browser."""

import csv
import io
import os
import re
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import pytest
from playwright.sync_api import expect, sync_playwright

from tests import world
from tests.world import BODY, HEAD, INPUT, SKILL, edits, skill_file

HOSTILE = '=1+1 </textarea></title><img src=x onerror="window.hit=1"><script>window.hit=1</script> {{ 7 * 7 }}'
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--no-first-run"]
expect.set_options(timeout=20_000)


@pytest.fixture
def page():
    """It fails the test if a script breaks, or if anything is asked of another host."""
    if not (chromium := shutil.which("chromium")) and not os.getenv("CI"):
        pytest.skip("needs Chromium on the PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=QUIET)
        page, faults = browser.new_page(), []
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda said: "Content Security" in said.text and faults.append(said.text))
        page.on("request", lambda asked: re.match(r"http://127\.0\.0\.1:|file:", asked.url) or faults.append(asked.url))
        yield page
        browser.close()
    assert not faults


def heading(page):
    return page.locator(".kicker")


def test_a_queue_is_reviewed_from_the_keyboard(make, serve, page):
    workspace = make(retries=0)
    first, second, third = (
        workspace.run(SKILL, world.venue(n), {"sources": ["It opened in May."]}).trace_id for n in range(3)
    )
    page.goto(serve(workspace) + "/review")
    page.fill("#operator", "김 검토")
    page.keyboard.press("Escape")
    page.keyboard.press("j")
    expect(heading(page)).to_contain_text(first)
    expect(page.locator(".draft mark")).to_have_text("charming")
    expect(page.locator(".source")).to_contain_text("It opened in May.")
    page.wait_for_load_state()
    page.keyboard.type("nA rare case.\n")
    page.keyboard.press("Escape")
    page.keyboard.press("a")
    expect(heading(page)).to_contain_text(second)
    page.wait_for_load_state()
    page.keyboard.press("e")
    page.keyboard.press("Control+a")
    page.keyboard.type("Greek fare.\nA jar.")
    page.keyboard.press("Control+Enter")
    expect(heading(page)).to_contain_text(third)
    page.wait_for_load_state()
    page.keyboard.press("r")
    expect(page.get_by_text("Nothing waits for review")).to_be_visible()
    decided = workspace.reviews(pending=False)
    assert [(review.state, review.reviewer) for review in decided] == [
        (s, "김 검토") for s in ("approved", "edited", "rejected")
    ]
    assert (decided[0].note, decided[1].output) == ("A rare case.", "Greek fare.\nA jar.")


def test_the_second_of_two_reviewers_is_told_and_keeps_their_text(make, serve, page):
    workspace = make(retries=0)
    held = workspace.run(SKILL, INPUT).trace_id
    page.goto(f"{serve(workspace)}/review/{held}")
    page.click("#edit")
    page.fill("textarea", "My careful text.")
    workspace.decide(held, "reject", by="Kim")
    page.click("#release")
    expect(page.get_by_role("alert")).to_contain_text("already rejected by Kim")
    expect(page.get_by_text("My careful text.")).to_be_visible()
    assert workspace.result(held).output is None


def test_of_many_decisions_at_once_only_one_stands(make, serve):
    workspace = make(retries=0)
    address = f"{serve(workspace)}/review/{workspace.run(SKILL, INPUT).trace_id}"
    with ThreadPoolExecutor(8) as pool:
        answers = list(
            pool.map(lambda n: httpx.post(address, data={"decision": "edit", "output": f"Text {n}"}), range(8))
        )
    statuses = [answer.status_code for answer in answers]
    assert sorted(statuses) == [303, *[409] * 7]
    assert workspace.reviews(pending=False)[0].output == f"Text {statuses.index(303)}"


def test_a_canary_a_promotion_and_a_rollback(workspace, serve, page):
    workspace.evolve(SKILL, 100)
    page.goto(serve(workspace))
    page.get_by_text("proven, to promote").click()
    expect(page.locator(".diff .plus", has_text='Never write "charming"')).to_be_visible()
    expect(page.get_by_text("12 got better")).to_be_visible()
    expect(page.locator(".sides").first).to_contain_text("that is charming")
    page.fill("[name=percent]", "25")
    page.get_by_role("button", name="Start a canary").click()
    expect(page.get_by_role("status")).to_have_text("The canary has started.")
    assert workspace.canary(SKILL).share == 0.25
    page.get_by_role("button", name="Promote", exact=True).click()
    expect(page.get_by_text("version 2, proven")).to_be_visible()
    assert "Never write" in skill_file(workspace).read_text()
    page.wait_for_load_state()
    page.once("dialog", lambda dialog: dialog.accept("Too terse."))
    page.get_by_role("button", name="Roll back to version 1").click()
    expect(page.locator("tbody tr").first).to_contain_text("Too terse.")
    assert skill_file(workspace).read_text() == HEAD + BODY


def test_a_page_that_is_out_of_date_changes_nothing(workspace, serve):
    url, run = f"{serve(workspace)}/promotion/{SKILL}", workspace.evolve(SKILL, 100).run
    skill_file(workspace).write_text(HEAD + "Edited since.\n")
    page = httpx.get(url).text
    assert ("Promote without proof" in page, "-Edited since." in page) == (True, True)
    assert httpx.post(url, data={"action": "promote", "run": run, "over": 2}).status_code == 409
    assert httpx.post(url, data={"action": "force", "run": run, "over": 2}).status_code == 400
    assert httpx.post(url, data={"action": "force", "run": run, "over": 1, "reason": "Mine."}).status_code == 409
    assert httpx.post(f"{url}/rollback", data={"to": 1, "over": 1}).status_code == 409
    assert skill_file(workspace).read_text() == HEAD + "Edited since.\n"


def test_a_broken_skill_file_is_restored_from_the_console(workspace, serve):
    url = f"{serve(workspace)}/promotion/{workspace.live(SKILL).skill}"
    skill_file(workspace).write_text("---\nname: [")
    assert "Restore version 1" in httpx.get(url).text
    assert "Rolled back." in httpx.post(f"{url}/rollback", data={"to": 1, "over": 1}, follow_redirects=True).text
    assert skill_file(workspace).read_text() == HEAD + BODY


def test_an_edit_outlasts_a_lapsed_session(make, serve, page, monkeypatch):
    monkeypatch.setenv("BURNISH_OPERATOR_TOKEN", token := os.urandom(12).hex())
    held = (workspace := make(retries=0)).run(SKILL, INPUT).trace_id

    def sign_in():
        page.get_by_label("Token").fill(token)
        page.get_by_role("button", name="Sign in").click()
        expect(heading(page)).to_contain_text(held)
        page.wait_for_load_state()

    page.goto(f"{serve(workspace)}/review/{held}")
    sign_in()
    page.click("#edit")
    page.fill("textarea", "My careful text.")
    page.context.clear_cookies()
    page.click("#release")
    sign_in()
    page.click("#release")
    expect(page.get_by_role("status")).to_have_text("Your text was released.")
    assert workspace.result(held).output == "My careful text."


def test_a_released_step_that_did_not_go_on_is_shown_until_it_does(make, serve):
    (workspace := make(retries=0)).define_pipeline("twice", [SKILL, {"skill": SKILL, "name": "b", "input": "{input}"}])
    url, step = serve(workspace), workspace.run("twice", INPUT).trace_id
    assert workspace.unfinished() == []
    workspace.decide(step, "approve")
    (request,) = workspace.unfinished()
    assert f"/review/{request.id}" in httpx.get(f"{url}/review").text
    assert "Go on with the pipeline" in httpx.get(f"{url}/review/{request.id}").text
    went_on = httpx.post(f"{url}/review/{request.id}", data={"decision": "resume"}, follow_redirects=True)
    assert ("A later step waits" in went_on.text, workspace.unfinished(), len(workspace.reviews())) == (True, [], 1)


def test_a_run_whose_process_is_gone_is_not_shown_as_running(workspace):
    workspace._ledger.runs.update(workspace.evolve(SKILL, 60).run, status="running", report=None)
    assert (workspace.overview().running, workspace.runs()[0].state) == ([], "stopped")


def test_the_planner_follows_its_sliders_its_presets_and_the_ledger(make, serve, page, models):
    workspace = make(retries=0, review={"sample": 1})
    models.writer = lambda request: "Charming." if "Thai" in request.user else request.user
    for result in workspace.run_batch(SKILL, map(world.venue, range(50))):
        workspace.decide(result.trace_id, "approve" if result.status == "shipped" else "reject")
    page.goto(serve(workspace) + "/planner")
    shares = page.locator("#outcomes dd")
    expect(shares).to_have_text(["86.0%", "12.8%", "1.2%"])
    page.get_by_text("No verification").click()
    expect(shares).to_have_text(["53.1%", "46.9%", "0.0%"])
    page.get_by_role("slider", name="Steps").fill("2")
    expect(shares).to_have_text(["81.0%", "19.0%", "0.0%"])
    page.get_by_text("Fill in measured values").click()
    expect(page.locator("#basis")).to_have_text("From 50 first drafts and 50 reviews.")
    expect(shares.last).to_have_text("20.0%")
    page.evaluate("plan({success: 0.998, recall: 1, false_alarm: 0})")
    expect(shares).to_have_text(["99.8%", "0.0%", "0.2%"])


def test_a_run_is_followed_as_it_goes(workspace, serve, page, models):
    reflecting, go_on = threading.Event(), threading.Event()
    models.reflector = lambda request: reflecting.set() or (go_on.wait(60) and edits("Be kind."))
    with ThreadPoolExecutor(1) as pool:
        pool.submit(workspace.evolve, SKILL, 100)
        try:
            reflecting.wait(60)
            page.goto(serve(workspace) + "/evolution")
            expect(page.get_by_role("heading", name="Searching")).to_be_visible()
        finally:
            go_on.set()
    expect(page.get_by_text("The candidate is better on the sealed cases.")).to_be_visible()
    expect(page.locator(".edit").first).to_contain_text("It leaves out")
    expect(page.locator(".family .leads")).to_contain_text("chosen")


def test_users_and_models_text_stays_text_on_every_page(make, serve, page, models):
    cases = [case | {"input": f"{case['input']} {HOSTILE}"} for case in world.make_cases()]
    workspace = make(cases=cases, retries=0)
    models.writer = lambda request: f"{world.write(request)}<img/src=x/onerror=window.hit=1>"
    models.reflector = lambda request: edits({"action": "add", "text": HOSTILE.partition(" {{")[0], "for": [1]})
    held = workspace.run(SKILL, HOSTILE, {HOSTILE: HOSTILE, "sources": [HOSTILE], "facts": ["x"]}).trace_id
    other = workspace.run(SKILL, f"{HOSTILE} {INPUT}").trace_id
    workspace.decide(other, "edit", HOSTILE, note=HOSTILE, by=HOSTILE)
    workspace.feedback(other, False, HOSTILE)
    report, url = workspace.evolve(SKILL, 100), serve(workspace)
    workspace.promote(SKILL, reason=HOSTILE)
    paths = ["/", "/review", "/review?decided=true", f"/review/{held}", f"/review/{other}", f"/runs/{report.run}"]
    for address in [*(url + path for path in (*paths, f"/promotion/{SKILL}")), Path(report.report_path).as_uri()]:
        page.goto(address)
        assert "<img src=x" in page.locator("main").text_content(), address
        assert (page.evaluate("window.hit"), page.locator("img, main script").count()) == (None, 0), address
    (row,) = csv.DictReader(io.StringIO(httpx.get(f"{url}/review.csv?decided=true").content.decode("utf-8-sig")))
    assert row["output"] == row["note"] == row["reviewer"] == f"'{HOSTILE}"


def test_every_page_opens_empty_and_full(workspace, serve):
    url = serve(workspace)
    paths = [
        "/",
        "/review",
        "/evolution",
        "/promotion",
        f"/promotion/{SKILL}",
        "/runs",
        "/runs.csv",
        "/judge",
        "/planner",
        "/docs",
    ]
    assert {httpx.get(url + path).status_code for path in paths} == {200}
    runs = [workspace.evolve(SKILL, 100, optimizer=name).run for name in ("gepa", "no-search", "gepa-edits")]
    runs += [
        workspace.evolve(SKILL, retest=True).run,
        workspace.compare(SKILL, 60, optimizers=["gepa-edits", "gepa"], seeds=1).run,
    ]
    labels = [
        {"input": world.venue(n), "output": "Charming." if n % 2 else world.venue(n), "label": not n % 2}
        for n in range(40)
    ]
    workspace.calibrate(SKILL, labels)
    pages = {path: httpx.get(url + path, follow_redirects=True) for path in [*paths, *(f"/runs/{run}" for run in runs)]}
    assert {page.status_code for page in pages.values()} == {200}
    assert "Against 40 labels" in pages["/judge"].text
    assert "Family tree" in pages[f"/runs/{runs[3]}"].text
    sealed = [case["input"] for case in world.make_cases() if case["split"] == "test"]
    assert not [path for path, page in pages.items() if any(text in page.text for text in sealed)]
    assert {httpx.get(url + path).status_code for path in ("/runs/no", "/review/no", "/promotion/no", "/no")} == {404}


def test_the_report_that_evolve_leaves_has_nothing_from_production(workspace, models, cli):
    models.reflector = lambda request: edits("Mention Zorbatron.").replace(
        "The skill lacks a rule.", "Zorbatron is missing."
    )
    workspace.run_batch(SKILL, [f"name[Zorbatron {n}], food[Thai]" for n in range(40)])
    report = cli("evolve", SKILL, "--budget", 150, "--json").json
    text = Path(report["report_path"]).read_text()
    assert "Zorbatron" in str(workspace.story(report["run"]))
    assert ("zorbatron" in text.lower(), "Sealed test" in text, "<script" in text) == (False, True, False)
