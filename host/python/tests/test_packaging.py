"""Each way of installing gives a package that works outside the checkout."""

import os
import subprocess
import sys

import pytest

from fakes import ROOT

USE = """
import pathlib, sys, httpx, reprise.httpx
folder = pathlib.Path(reprise.__file__).parent
assert folder.parent == pathlib.Path.cwd() / "site", folder
assert (folder / "py.typed").exists() and not (folder / "policy.wasm").is_symlink()
with httpx.Client(transport=reprise.httpx.RetryTransport(retry={"minDelayMs": 1})) as client:
    print(client.get(sys.argv[1]).headers["reprise-attempts"])
"""


def python(*arguments, **options):
    return subprocess.check_output([sys.executable, *arguments], text=True, **options)


def attempts_after_installing(source, fakes, folder):
    offline = ("--no-index", "--no-deps", "--no-build-isolation")
    python("-m", "pip", "install", *offline, "--target", folder / "site", source)
    url = fakes.script({"status": 503}, {"status": 200}).url
    return int(python("-c", USE, url, cwd=folder, env=os.environ | {"PYTHONPATH": "site"}))


def test_a_pure_wheel_built_from_the_sdist_works(fakes, tmp_path):
    python("-m", "build", "--no-isolation", "--outdir", tmp_path, ROOT)
    (wheel,) = tmp_path.glob("reprise_retry-*-py3-none-any.whl")
    assert attempts_after_installing(wheel, fakes, tmp_path) == 2
    component = (ROOT / "guest/dist/policy.wasm").read_bytes()
    assert (tmp_path / "site/reprise/policy.wasm").read_bytes() == component


@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="this is not a git checkout")
def test_an_install_from_git_works(fakes, tmp_path):
    assert attempts_after_installing(f"git+{ROOT.as_uri()}", fakes, tmp_path) == 2
