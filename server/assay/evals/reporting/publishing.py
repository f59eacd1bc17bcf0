"""The files that an eval ends in."""

from assay.evals.reporting.page import page_of
from assay.evals.reporting.summary import Summary, summarise
from assay.evals.store import EvalStore
from assay.evals.tracks.swebench import predictions

PAGE = "report.html"


def publish(store: EvalStore, baseline: str | None = None) -> Summary:
    manifest, results = store.manifest(), store.results()
    summary = summarise(manifest.track, manifest.data, manifest.arms, results, baseline)
    summary.usage = store.usage()
    store.write("summary.json", summary.model_dump_json(indent=2))
    store.write(PAGE, page_of(summary, results))
    for name, text in predictions(results if manifest.track == "swebench" else []).items():
        store.write(f"predictions/{name}", text)
    return summary
