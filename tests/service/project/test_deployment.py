"""What is installed, and that the files under docker/ and packaging/ keep up with the server."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest

from harness import BINARY, PATIENCE_S, ROOT
from programs import need

BUILD = Path(BINARY).parent
CHART = ROOT / "docker/helm"
UNIT = "packaging/arrayd.service.in"


def output(*command, **env):
    return subprocess.check_output(command, text=True, env=os.environ | env, timeout=PATIENCE_S)


def find(pattern, path):
    return re.search(pattern, (ROOT / path).read_text(), re.MULTILINE)[1]


@pytest.fixture(scope="module")
def help_text():
    return output(BINARY, "--help")


@pytest.fixture(scope="module")
def flags(help_text):
    return re.findall(r"^  --([a-z-]+)", help_text, re.MULTILINE)


@pytest.fixture
def build():
    if not (BUILD / "packaging/arrayd.1").exists():
        pytest.skip("the server is not in a complete Meson build")
    return BUILD


def test_install(build, flags, tmp_path):
    need("meson")
    output("meson", "install", "-C", build, "--no-rebuild", "--destdir", tmp_path)
    (unit,) = tmp_path.glob("**/lib/systemd/system/arrayd.service")
    (users,) = tmp_path.glob("**/lib/sysusers.d/arrayd.conf")
    (page,) = tmp_path.glob("**/man1/arrayd.1")

    assert output(tmp_path / find("^ExecStart=/(.*)", unit), "--version").startswith("arrayd ")
    assert find("^User=(.*)", unit) == find(r"^u (\S+)", users)
    text = page.read_text().replace(r"\-", "-")
    assert re.findall(r"^\\fB--([a-z-]+)", text, re.MULTILINE) == flags
    assert set(re.findall(r"--([a-z-]+)", text)) == set(flags)
    assert (tmp_path / re.search(r"/(\S+/README.md)", text)[1]).exists()


def test_images_get_every_file_that_meson_reads(build):
    def introspect(what):
        return json.loads((build / f"meson-info/intro-{what}.json").read_text())

    read = [*introspect("buildsystem_files"), *introspect("installed")]
    for target in introspect("targets"):
        read += [path for group in target["target_sources"] for path in group.get("sources", [])]
    paths = [Path(path).resolve() for path in read]
    sources = [path for path in paths if not path.is_relative_to(build)]
    sent = [ROOT / path for path in re.findall(r"(?m)^!(.*)", (ROOT / ".dockerignore").read_text())]
    assert ROOT / "server/main.c" in sources
    assert [path for path in sources if not any(map(path.is_relative_to, sent))] == []


@pytest.mark.parametrize(
    "path", ["docker/Dockerfile", "docker/compose.yaml", "docker/healthcheck", UNIT]
)
def test_variables_are_settings_of_the_server(path, flags):
    named = set(re.findall(r"ARRAYD_([A-Z_]+)", (ROOT / path).read_text()))
    not_flags = {"KERNEL_CACHE", "TOKEN"}
    assert named
    assert {name.lower().replace("_", "-") for name in named - not_flags} <= set(flags)


def test_chart_passes_flags_of_the_server(flags):
    passed = re.findall(r"- --([a-z-]+)", (CHART / "templates/statefulset.yaml").read_text())
    assert "tokens" in passed
    assert set(passed) <= set(flags)


def test_versions_agree():
    version = output(BINARY, "--version").split()[1]
    assert find("^appVersion: (.*)", CHART / "Chart.yaml") == version
    assert find('^version = "(.*)"', "clients/python/pyproject.toml") == version


def test_supervisors_outwait_the_drain(help_text):
    drain_s = int(re.search(r"--drain-timeout .*\[(\d+)s\]", help_text)[1])
    assert int(find(r"^TimeoutStopSec=(\d+)", UNIT)) > drain_s
    assert int(find(r"stop_grace_period: (\d+)s", "docker/compose.yaml")) > drain_s


def test_health_check(start_server):
    need("curl")
    started = start_server()

    def is_healthy():
        env = os.environ | {"ARRAYD_HTTP": f"0.0.0.0:{started.port}"}
        return subprocess.call(ROOT / "docker/healthcheck", env=env, timeout=PATIENCE_S) == 0

    assert is_healthy()
    started.crash()
    assert not is_healthy()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("settings", "present", "absent"),
    [
        ("replicas=2", ["kind: Secret", "--tokens", "--data-dir"], ["--no-auth", "HTTPS"]),
        ("replicas=1", ["clusterIP: None", "publishNotReadyAddresses: true"], []),
        ("auth.existingSecret=ours", ["--tokens", '"ours"'], ["kind: Secret"]),
        ("auth.enabled=false", ["--no-auth"], ["kind: Secret", "--tokens"]),
        ("tls.existingSecret=ours", ["--tls-key", "scheme: HTTPS"], ["scheme: HTTP}"]),
        ("persistence.enabled=false", [], ["--data-dir", "volumeClaimTemplates"]),
        ("drainSeconds=60", ["--drain-timeout=60s", "GracePeriodSeconds: 75"], []),
    ],
)
def test_chart(settings, present, absent):
    helm = need("helm")
    output(helm, "lint", "--strict", CHART, "--set", settings)
    rendered = output(helm, "template", CHART, "--set", settings)
    assert [text for text in present + absent if text in rendered] == present
