from tests.gateway.served import refusal
from tests.kafka.pipeline import eventually


def test_a_block_acts_at_once_and_can_be_undone(served):
    site = served.site().teach()
    site.put(1, "a pipeline fails", ["CI/CD"])
    assert site("PUT", "/moderation/blocked/ci%2Fcd").status_code == 204
    assert "CI/CD" not in site.suggested("pipeline")
    assert site("GET", "/moderation").json() == {"blocked": ["ci/cd"], "aliases": {}}
    assert site("DELETE", "/moderation/blocked/CI%2FCD").status_code == 204
    assert site.suggested("pipeline")[0] == "CI/CD"


def test_an_alias_acts_at_once_and_can_be_undone(served):
    site = served.site().teach()
    assert site("PUT", "/moderation/aliases/coffee", json={"target": "drinks"}).status_code == 204
    assert site.suggested("espresso")[0] == "drinks"
    assert site("PUT", "/moderation/aliases/drinks", json={"target": "food"}).status_code == 204
    assert site.suggested("espresso")[0] == "food"
    assert site("DELETE", "/moderation/aliases/drinks").status_code == 204
    assert refusal(site("PUT", "/moderation/aliases/drinks", json={"target": "Drinks"})) == (409, "tag")
    assert refusal(site("PUT", "/moderation/aliases/tea", json={"target": " "})) == (422, "target")
    assert site("DELETE", "/moderation/aliases/coffee").status_code == 204
    assert site.suggested("espresso")[0] == "coffee"


def test_the_command_line_moderates_a_running_server(served):
    site = served.site().teach()

    def tags(*arguments):
        return served.run("tags", *arguments, "--site", site.name)

    tags("alias", "coffee", "drinks")
    tags("block", "knives")
    eventually(lambda: "knives" not in site.suggested("blade") and site.suggested("espresso")[0] == "drinks")
    assert tags("rules") == "blocked  knives\nalias    coffee -> drinks\n"
    tags("unalias", "coffee")
    tags("unblock", "knives")
    eventually(lambda: (site.suggested("blade")[:1], site.suggested("espresso")[:1]) == (["knives"], ["coffee"]))
