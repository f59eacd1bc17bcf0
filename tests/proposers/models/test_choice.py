"""Choosing a model. Nothing here connects to one."""

import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from typer.testing import CliRunner

from assay.cli.model import app
from assay.core.errors import InputError
from assay.core.settings import Settings
from assay.proposers.models.choice import ModelChoice, choose_model, needs_consent
from assay.proposers.models.consent import record_consent
from assay.proposers.models.exchange import TokenUsage
from assay.proposers.models.local.catalogue import CATALOGUE, FALLBACKS, checkpoint_files, recommended
from assay.proposers.models.prices import compute_cost

pytestmark = pytest.mark.usefixtures("hub_cache")


def choose(model):
    return choose_model(Settings(model=model), Path())


def test_auto_needs_a_key_and_consent_for_that_workspace(monkeypatch, tmp_path):
    settings, here, there = Settings(home=tmp_path), tmp_path / "a", tmp_path / "b"
    assert not needs_consent(settings, here)
    monkeypatch.setenv("OPENAI_API_KEY", "key")
    assert needs_consent(settings, here) and choose_model(settings, here) is None
    record_consent(settings, here, True)
    assert choose_model(settings, here).kind == "openai" and choose_model(settings, here).paid
    assert choose_model(settings, there) is None
    record_consent(settings, here, False)
    assert not needs_consent(settings, here) and choose_model(settings, here) is None


@pytest.mark.parametrize("content", ["{", '{"version": 2, "workspaces": {"%s": true}}'])
def test_a_record_that_is_not_understood_is_not_consent(monkeypatch, tmp_path, content):
    monkeypatch.setenv("OPENAI_API_KEY", "key")
    (tmp_path / "consent.json").write_text(content.replace("%s", tmp_path.as_posix()))
    assert needs_consent(Settings(home=tmp_path), tmp_path)


def test_the_command_line_allows_and_denies(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("OPENAI_API_KEY", "key")
    said = [CliRunner().invoke(app, words).output for words in ([], ["allow"], [], ["deny"], [])]
    assert [text.split()[1] for text in said[::2]] == ["none.", "openai:gpt-5.4-mini", "none."]


def test_auto_takes_the_best_downloaded_model(hub_cache, tmp_path):
    settings = Settings(home=tmp_path)
    chosen = None
    for repo in reversed(FALLBACKS):
        for name in checkpoint_files(repo):
            assert choose_model(settings, tmp_path) == chosen
            hub_cache(repo, name)
        assert (chosen := choose_model(settings, tmp_path)).label == f"local:{repo}"
    file = hub_cache(CATALOGUE[-1].repo, CATALOGUE[-1].file)
    assert choose_model(settings, tmp_path).weights.file == file


@pytest.mark.parametrize(("gigabytes", "size"), [(7.7, "1.5B"), (15.5, "7B"), (62, "30B")])
def test_the_default_follows_the_memory(monkeypatch, gigabytes, size):
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(total=gigabytes * 2**30))
    assert f"-{size}-" in recommended().repo


def test_a_local_model_is_a_file_or_a_repository(hub_cache):
    large, usual = hub_cache("a/b", "b-Q8_0.gguf"), hub_cache("a/b", "b-Q4_K_M.gguf")
    files = [choose(f"local:{name}").weights.file for name in (large, "a/b", "a/b/b-Q8_0.gguf")]
    assert files == [large, usual, large]


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ("openai:gpt-5", "Set OPENAI_API_KEY"),
        ("local:a/b", "assay model pull a/b"),
        ("local:a/half", "assay model pull a/half"),
        ("local:missing.gguf", "no model file"),
        ("local:/no/such/file.gguf", "no model file"),
        (f"local:{__file__}", "not a GGUF file"),
    ],
)
def test_a_named_model_that_cannot_be_used_is_bad_input(hub_cache, model, message):
    hub_cache("a/half", "m-00001-of-00002.gguf")
    with pytest.raises(InputError, match=message):
        choose(model)


@pytest.mark.parametrize("url", ["box:8080", "http://", "http://box:port", "http://[::1"])
def test_a_bad_address_is_bad_input(monkeypatch, url):
    monkeypatch.setenv("OPENAI_BASE_URL", url)
    with pytest.raises(InputError, match="OPENAI_BASE_URL is not"):
        choose("openai:m")


@pytest.mark.parametrize(
    ("host", "url"),
    [
        ("box.test", "http://box.test:11434/v1"),
        ("0.0.0.0:9", "http://127.0.0.1:9/v1"),
        (":9", "http://127.0.0.1:9/v1"),
        ("https://box.test/", "https://box.test/v1"),
    ],
)
def test_ollama_host_is_read_as_ollama_reads_it(monkeypatch, host, url):
    monkeypatch.setenv("OLLAMA_HOST", host)
    assert choose("ollama:m").url == url


@pytest.mark.parametrize(
    ("model", "host", "paid", "key"),
    [
        ("ollama:qwen3-coder:30b", "", False, ""),
        ("ollama:wordcloud", "box.test", False, ""),
        ("ollama:gpt-oss:120b-cloud", "", True, ""),
        ("ollama:glm-4.6:cloud", "", True, ""),
        ("openai:glm-4.6:cloud", "", True, ""),
        ("ollama:gpt-oss:120b", "https://ollama.com", True, "secret"),
    ],
)
def test_ollamas_cloud_is_remote_and_paid(monkeypatch, model, host, paid, key):
    monkeypatch.setenv("OLLAMA_HOST", host)
    monkeypatch.setenv("OLLAMA_API_KEY", "secret")
    monkeypatch.setenv("OPENAI_BASE_URL", "http://localhost:11434/v1")
    choice = choose(model)
    assert (choice.paid, "ollama.com" in choice.destination, choice.key) == (paid, paid, key)


MILLION = 10**6
OPENAI, GATEWAY = "https://api.openai.com/v1", "https://gateway.test/v1"


@pytest.mark.parametrize(
    ("url", "name", "said", "prices", "cost", "known"),
    [
        (OPENAI, "gpt-5-2025-08-07", {}, {}, 11.25, True),
        (OPENAI, "gpt-5", {"cached": MILLION}, {}, 10.125, True),
        (OPENAI, "gpt-5", {}, {"output_price": 1}, 2.25, True),
        (OPENAI, "new", {}, {}, 90, False),
        (GATEWAY, "gpt-4o", {}, {}, 12.5, True),
        (GATEWAY, "ours", {"model": "gpt-4o-2024-08-06"}, {}, 12.5, True),
        (GATEWAY, "ours", {"billed": 0.25}, {}, 0.25, True),
        (GATEWAY, "ours", {}, {"input_price": 0, "output_price": 0}, 0, True),
        ("https://openrouter.ai/api/v1", "openrouter/auto", {}, {}, 90, False),
        ("http://localhost/v1", "gpt-5", {}, {}, 0, True),
        ("http://localhost/v1", "big:cloud", {}, {}, 90, False),
    ],
)
def test_prices(fixed_prices, url, name, said, prices, cost, known):
    usage = TokenUsage(MILLION, MILLION, **said)
    assert compute_cost(ModelChoice("compatible", name, url), Settings(**prices), usage) == (cost, known)


def test_choosing_loads_nothing_heavy():
    code = (
        "import sys, pathlib, assay.proposers.models.choice as a, assay.core.settings as s;"
        "a.choose_model(s.Settings(), pathlib.Path());"
        "print({'agents', 'openai', 'xllamacpp', 'numpy', 'jinja2', 'genai_prices'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
