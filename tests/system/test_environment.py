"""Which of the caller's variables a command gets."""

import pytest

from harness import PROBE, SECRET, events

SECRETS = dict.fromkeys(["GITHUB_TOKEN", "AWS_SECRET_ACCESS_KEY", "OPENAI_API_KEY", "DB_PASSWORD",
                         "npm_config__authToken", "DATABASE_URL", "SSH_AUTH_SOCK", "https_proxy"], SECRET)
ORDINARY = {"CI": "1", "EDITOR": "vi", "CFLAGS": "-O2 -DA=b", "EMPTY": "", "LINES_OF": "a\nb"}


def inside(user, *flags):
    listing = user.run(*flags, "--", "/usr/bin/env", "-0", env={**SECRETS, **ORDINARY}).ok().out
    return dict(variable.split("=", 1) for variable in listing.split("\0")[:-1])


def test_secrets_are_dropped_and_the_rest_arrives(alice):
    got = inside(alice)
    assert {**alice.env, **ORDINARY}.items() <= got.items()
    assert SECRET not in got.values()
    assert set(events(alice.log(), "start")[0]["env_dropped"]) == {*SECRETS, "SBX_SOCKET"}


def test_a_dropped_secret_is_in_no_process_of_the_session(alice):
    script = "cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline 2>/dev/null"
    assert SECRET not in alice.sh(script, env=SECRETS).out
    assert SECRET in alice.sh(script, "-e", "GITHUB_TOKEN", env=SECRETS).out


@pytest.mark.heavy
def test_a_variable_can_be_kept_or_set(alice):
    got = inside(alice, "-e", "GITHUB_TOKEN", "-e", "AWS_*", "-e", "ABSENT", "-e", f"MY_TOKEN={SECRET}",
                 "-e", "CI=", "-e", b"RAW=\xff")
    assert {name for name in got if got[name] == SECRET} == {
        "GITHUB_TOKEN", "AWS_SECRET_ACCESS_KEY", "MY_TOKEN"}
    assert (got["CI"], got["RAW"]) == ("", "\udcff") and "ABSENT" not in got


@pytest.mark.heavy
def test_strict_keeps_a_short_list(alice):
    got = inside(alice, "-p", "strict", "-e", "CI")
    assert got.keys() & {*SECRETS, *ORDINARY} == {"CI"}
    assert alice.env.items() <= got.items()


@pytest.mark.heavy
def test_a_policy_drops_more(alice):
    flags = alice.policy(env={"drop": ["c*"], "keep": ["CI"]})
    assert inside(alice, *flags).keys() & ORDINARY.keys() == ORDINARY.keys() - {"CFLAGS"}


@pytest.mark.heavy
def test_the_daemon_scrubs_for_every_client(alice):
    with alice.connect() as rpc:
        started = rpc.run(["/bin/sh", "-c", "env >seen"], env={**SECRETS, "CI": "1"})
        assert rpc.wait(started)["exit_code"] == 0
    seen = alice.path("seen").read_text()
    assert "CI=1\n" in seen and SECRET not in seen


def test_the_callers_environment_reaches_only_the_command(alice):
    """The loader complains once for each program that is started with this variable."""
    result = alice.run("-e", "LD_PRELOAD=/absent.so", PROBE, "read", "/").ok()
    assert result.err.count("/absent.so") == 1 and "/absent.so" not in alice.daemon.output()
