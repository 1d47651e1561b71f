import re
import shutil
from urllib.parse import quote

import pytest
from fastapi.testclient import TestClient

from relviz.study.web import owner_notice
from tests.study.support import MARKUP, SECRET, application, make_study

OWNER = {"X-Study-Key": quote(SECRET)}
OWNER_ONLY = [
    ("GET", "studies"),
    ("GET", "studies/pilot"),
    ("GET", "studies/pilot/csv"),
    ("DELETE", "studies/pilot"),
    ("POST", "studies/pilot/raters"),
    ("POST", "studies/pilot/links"),
    ("POST", "rater-names"),
    ("GET", "creation"),
    ("POST", "creation"),
    ("DELETE", "creation"),
]


@pytest.fixture
def link(study):
    return f"/study/rate/{study.store.raters()[0]['token']}"


def test_nothing_that_reaches_a_rater_gives_a_system_away(client, link):
    items = [client.get(f"{link}/items/{position}") for position in range(12)]
    media = [client.get(f"{link}/media/{item.json()['file']}") for item in items]
    for response in [client.get(link), client.get(f"{link}/session"), *items, *media]:
        assert response.status_code == 200
        received = f"{response.url.path.removeprefix(link)} {response.headers}".encode() + response.content
        assert not re.search(rb"oursystem|theirsystem|telltale|pilot|\.\d1873|item-\d", received)
    assert {frozenset(item.json()) for item in items} == {
        frozenset("subject predicate object start end kind file marks criteria ratings comment".split())
    }
    assert len({item.json()["file"] for item in items}) == 3


def test_a_rater_sees_only_their_own_answers(client, study, link):
    for position in range(12):
        study.answer(1, position, {}, "theirs")
    assert not any(client.get(f"{link}/session").json()["answered"])
    assert client.get(f"{link}/answers").json()["answers"] == {}
    assert {client.get(f"{link}/items/{position}").json()["comment"] for position in range(12)} == {None}


@pytest.mark.parametrize("by_hand", [True, False], ids=["its folder deleted", "deleted by the owner"])
@pytest.mark.parametrize("old_first", [True, False])
def test_a_new_study_of_the_same_name_takes_no_old_link(client, inputs, home, link, by_hand, old_first):
    assert client.put(f"{link}/items/0", json={"ratings": {}}).status_code == 200
    if by_hand:
        shutil.rmtree(home / "pilot")
    else:
        assert client.delete("/study/api/studies/pilot", headers=OWNER).status_code == 200
    new = make_study(inputs, raters=["Ann", "Bo"])
    tries = [(link, 404), (f"/study/rate/{new.store.raters()[1]['token']}", 200)]
    for address, status in tries if old_first else tries[::-1]:
        assert client.put(f"{address}/items/1", json={"ratings": {}}).status_code == status
    assert client.get(f"{link}/session").status_code == 404
    raters = client.get("/study/api/studies/pilot", headers=OWNER).json()["raters"]
    assert [(rater["name"], rater["answered"]) for rater in raters] == [("Ann", 0), ("Bo", 1)]


def test_links_follow_changes_that_another_process_makes(client, study, link):
    assert client.put(f"{link}/items/0", json={"ratings": {}}).status_code == 200
    replaced, added = (
        client.get(f"/study/rate/{token}/session").json()
        for token in (study.replace_link("rater 1"), study.add_rater("Di"))
    )
    assert (replaced["name"], sum(replaced["answered"])) == ("rater 1", 1)
    assert (added["name"], added["answered"]) == ("Di", [False] * 12)
    assert client.get(f"{link}/session").status_code == 404
    assert study.store.settings["raters_per_item"] == 4


def test_an_answer_is_saved_only_over_the_one_that_its_page_showed(client, study, link):
    def save(comment, replaces):
        return client.put(f"{link}/items/0", json={"ratings": {}, "comment": comment, "replaces": replaces}).json()

    phone = {"ratings": {}, "comment": "phone"}
    assert save("phone", None) == save("phone", None) == {"saved": True, "answer": phone}
    assert save("tab", None) == {"saved": False, "answer": phone}
    assert save("tab", phone)["saved"]
    assert study.store.task(0, 0)["comment"] == "tab"


def test_an_unfinished_answer_is_kept_for_its_rater_and_counts_nowhere(client, study, link):
    study.answer(0, 0, {}, "")
    seen = client.get(f"{link}/answers").json()["latest"]
    assert client.get(f"{link}/answers?after={seen}").json() == {"answers": {}, "latest": seen}
    criteria = client.get(f"{link}/items/0").json()["criteria"]
    unfinished = {"ratings": {**dict.fromkeys(criteria), criteria[0]: 4}, "comment": "so far"}
    assert client.put(f"{link}/items/0", json=unfinished).json()["saved"]
    assert client.get(f"{link}/answers?after={seen}").json()["answers"] == {"0": unfinished}
    assert (study.store.raters()[0]["answered"], any(study.store.answered(0))) == (0, False)
    assert not [item for item in study.store.items() if item["answers"]]


@pytest.mark.parametrize("path", ["x/session", "/items/12", "/media/study.sqlite", "/media/..%2Fstudy.sqlite"])
def test_a_link_opens_nothing_else(client, link, path):
    assert client.get(link + path).status_code == 404


@pytest.mark.parametrize(
    "body",
    [
        {"ratings": {"predicate_correctness": 3}},
        {"ratings": {"predicate_correctness": 6, "contextual_relevance": 1}},
        {"ratings": {"predicate_correctness": True, "contextual_relevance": 1}},
        {"ratings": {"predicate_correctness": 3, "contextual_relevance": 3, "novelty_identification": 3}},
        {"ratings": {}, "comment": "x" * 2001},
        {"ratings": {}, "comment": "x" * 10**6},
        [],
    ],
)
def test_a_bad_answer_is_refused(client, study, link, body):
    position = next(position for position in range(12) if not study.store.task(0, position)["novel"])
    assert client.put(f"{link}/items/{position}", json=body).status_code in (400, 413)
    assert not any(study.store.answered(0))


@pytest.mark.parametrize("secret", [SECRET, ""], ids=["a secret", "no secret"])
def test_only_the_key_makes_an_owner(study, link, monkeypatch, secret):
    """A proxy on the same machine makes any visitor's request look like this one."""
    monkeypatch.setenv("RELVIZ_STUDY_SECRET", secret)
    local = TestClient(application(), base_url="http://127.0.0.1:7860", client=("127.0.0.1", 50000))
    notice = owner_notice("http://127.0.0.1:7860")
    assert SECRET not in notice
    signed_in = local.get("/study/api/studies", headers={"X-Study-Key": quote(secret or notice.split("#key=")[1])})
    assert signed_in.json()[0]["name"] == "pilot"
    assert not local.cookies
    for method, path in OWNER_ONLY:
        for headers in ({}, {"X-Study-Key": ""}, {"X-Study-Key": link.split("/")[-1]}):
            assert local.request(method, f"/study/api/{path}", headers=headers).status_code == 401


@pytest.mark.parametrize(("secret", "message"), [("", "add a long secret"), ("1234", "too easy to guess")])
def test_a_space_needs_a_real_secret(client, monkeypatch, secret, message):
    monkeypatch.setenv("SPACE_ID", "someone/relviz")
    monkeypatch.setenv("RELVIZ_STUDY_SECRET", secret)
    assert message in client.get("/study/api/studies", headers={"X-Study-Key": secret}).json()["detail"]


def test_exports_keep_markup_as_text_and_hold_no_link(client, study, link):
    for position in range(12):
        study.answer(0, position, {"predicate_correctness": 4}, MARKUP)
    exports = {kind: client.get(f"/study/api/studies/pilot/{kind}", headers=OWNER) for kind in ("csv", "json", "html")}
    assert not [kind for kind, response in exports.items() if link.split("/")[-1] in response.text]
    assert "&lt;img" in exports["html"].text
    assert "<img" not in exports["html"].text
    assert {item["answers"][0]["comment"] for item in exports["json"].json()["items"]} == {MARKUP}


@pytest.mark.parametrize(
    ("names", "fields", "message"),
    [
        (["../a.mp4"], {}, "not a name for a file"),
        (["a.mp4", "a.mp4"], {}, "Two files are named"),
        ([], {}, "Choose the clips"),
        (["a.mp4"], {"top": "five"}, "not a whole number"),
        (["a.mp4"], {"name-1": "", "source-1": "clip"}, "Two systems are named clip"),
    ],
)
def test_a_bad_form_is_refused(client, names, fields, message):
    form = {"name": "new", "name-0": "", "source-0": "clip", **fields}
    files = [("clips", (name, b"x")) for name in names]
    assert message in client.post("/study/api/creation", headers=OWNER, data=form, files=files).json()["detail"]
