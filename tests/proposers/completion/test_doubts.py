from assay.core.budget import Budget
from assay.core.settings import Settings
from assay.proposers.completion.logprob_repair import doubted_versions
from assay.proposers.models.exchange import Query, Reply, ScoredToken
from mock_model import fenced

CODE = """\
def f(xs):
    total = 1
    for x in xs:
        total -= x  # add
    mark = "a"
    print(
        total, mark
    )
    return total"""

# What the model writes after the last word of its opening. A token without odds was guessed ahead.
WRITES = {
    "    total": [ScoredToken(" =", {}), ScoredToken(" 0", {})],
    "    total =": [ScoredToken(" 0", {" 0": -0.1, " 1": -2})],
    "    for": [ScoredToken(" item", {" item": 0, " x": -20}), ScoredToken(" in xs:", {})],
    "        total": [ScoredToken(" +=", {" +=": 0, " -=": -9}), ScoredToken(" x", {})],
    "    mark": [ScoredToken(" =", {}), ScoredToken(" 'a'", {})],
    "    return": [ScoredToken(" total", {})],
}


async def test_real_departures_are_ranked_by_their_odds():
    async def ask(query):
        tokens = WRITES[query.opening.split("\n")[-1]]
        return Reply(query.opening + "".join(token.text for token in tokens), tokens=tuple(tokens))

    versions = await doubted_versions(ask, Query("", "", 0), CODE.split("\n"), Budget(Settings()))
    assert versions == [fenced(CODE.replace("-= x  # add", "+= x")), fenced(CODE.replace("= 1", "= 0"))]
