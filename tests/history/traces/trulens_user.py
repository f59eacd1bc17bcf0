"""A user's session with `assay trace --trulens`, in one process, since TruLens takes seconds to load.

It is given the ids of some runs, and prints what it saw as JSON.
"""

import json
import os
import sys

from typer.testing import CliRunner

from assay.cli.app import app
from assay.core.errors import InputError
from history.traces.stored_runs import BASELINE, CHECKS, STARTED, finished, store, with_calls

network = []
sys.addaudithook(lambda event, _: event in ("socket.connect", "socket.getaddrinfo") and network.append(event))


def trulens(*arguments):
    # Settings that are meant for a collector.
    env = {"OTEL_TRACES_SAMPLER": "always_off", "OTEL_SDK_DISABLED": "true"}
    try:
        return (
            CliRunner()
            .invoke(app, ["trace", *arguments, "--trulens"], env=env, catch_exceptions=False)
            .output
        )
    except InputError as error:
        return f"refused: {error}"


def stored(url):
    """What TruLens shows to someone who knows nothing of Assay."""
    from trulens.core.database.connector import DefaultDBConnector

    connector = DefaultDBConnector(database_url=url)
    records = connector.get_records_and_feedback()[0].set_index("record_id")
    columns = ["app_version", "num_events", "total_tokens", "output", "CodeQualityScore"]
    return records[columns].to_dict("index")


ids, home = sys.argv[1:], os.environ["ASSAY_HOME"]
seen = {"first": json.loads(trulens(*ids, "--json"))}
seen["stored"] = stored(seen["first"]["database"])
seen["text"] = trulens(ids[0], ids[1], ids[0][:8])

carried, other = store(with_calls()), f"sqlite:///{home}/other.sqlite"
trulens(carried, "--database", other)
store([STARTED, *BASELINE, *CHECKS, finished(quality=5, message="Again.")], carried)
trulens(carried, "--database", other)
seen["other"] = list(stored(other).values())

seen["stored later"] = stored(seen["first"]["database"])
seen["no folder"] = trulens(carried, "--database", f"sqlite:///{home}/absent/runs.sqlite")
print(json.dumps(seen | {"network": network}))
