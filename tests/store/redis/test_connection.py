import contextlib
import tempfile

import pytest
import redis
from celery import Celery
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.fleet.servers import LOGIN, Server, encrypted, replicated, until
from tickover_store.model.errors import Invalid
from tickover_store.redis.connection import celery_settings, connect, ports, redact


def celery_reaches(url):
    with Celery(set_as_current=False) as app:
        app.conf.update(celery_settings(url))
        app.send_task("nothing", queue="probe", retry=False)
    return connect(url).llen("probe") == 1


def test_celery_and_the_client_reach_the_same_database(tmp_path, monkeypatch):
    monkeypatch.setenv("CELERY_BROKER_URL", "memory://")
    with tempfile.TemporaryDirectory() as short, Server(tmp_path, f"unixsocket {short}/r.sock") as server:
        assert celery_reaches(f"redis://{LOGIN}127.0.0.1:{server.port}/3")
        assert celery_reaches(f"unix://default{LOGIN}{short}/r.sock?db=4")
        assert set(server.redis.info("keyspace")) == {"db3", "db4"}


def test_tls_checks_both_certificates_and_the_host_name(tmp_path):
    with encrypted(tmp_path) as url:
        assert celery_reaches(url)
        untrusted, anonymous = url.replace("ssl_ca_certs=", "ssl_certfile="), url.partition("&")[0]
        misnamed = url.replace("127.0.0.1", "localhost")
        for wrong in (untrusted, anonymous, misnamed):
            with pytest.raises(redis.ConnectionError):
                connect(wrong).ping()
        assert connect(misnamed + "&ssl_check_hostname=false").ping()


def test_a_sentinel_url_follows_the_primary(tmp_path):
    with replicated(tmp_path) as (url, primary, replica):
        client = connect(url)
        assert ports(url) > {primary.port, replica.port}
        client.set("before", 1)
        until(lambda: "db2" in replica.redis.info("keyspace"))
        primary.kill()
        until(lambda: client.set("after", 1))
        assert client.mget("before", "after") == ["1", "1"]
        assert celery_reaches(url)


def test_a_restart_between_two_calls_goes_unnoticed(tmp_path):
    with Server(tmp_path) as server:
        client = connect(server.url)
        client.incr("calls")
        server.restart()
        assert client.incr("calls") == 2


def test_a_call_that_timed_out_is_not_sent_again(tmp_path):
    with Server(tmp_path) as server:
        client = connect(server.url, timeout=0.5)
        until(client.ping)
        before = server.redis.info("stats")["total_connections_received"]
        server.freeze()
        with pytest.raises(redis.TimeoutError):
            client.incr("calls")
        server.thaw()
        assert until(lambda: server.redis.get("calls")) == "1"
        assert server.redis.info("stats")["total_connections_received"] == before


@pytest.mark.parametrize(
    ("url", "fix"),
    [
        ("localhost:6379", "must start with"),
        ("amqp://guest:hunter2@host", "must start with"),
        ("redis://:hunter2/x@host", "%2F"),
        ("redis://:hunter2#@host", "%23"),
        ("redis://hunter2@host", "colon before the password"),
        ("redis://:hunter2", "host:port"),
        ("redis://:hunter2@host/first", "must be a number"),
        ("redis://:hunter2@a,b", "redis+sentinel://"),
        ("redis://host?password=hunter2&colour=red", "unknown option"),
        ("redis://:hunter2@host?ssl_cert_reqs=none", "rediss"),
        ("rediss://:hunter2@host?ssl_ca_certs=/no/such.pem", "/no/such.pem"),
        ("redis+sentinel://a,b?sentinel_password=hunter2", "name the primary"),
        ("unix://:hunter2@redis.sock", "whole path"),
    ],
)
def test_a_bad_url_is_refused_with_its_fix_and_without_its_password(url, fix):
    with pytest.raises(Invalid) as refusal:
        connect(url)
    assert fix in str(refusal.value)
    assert "hunter2" not in str(refusal.value)


@settings(derandomize=True, deadline=None, database=None)
@given(st.text("@:/?#&=%[], x", max_size=4), st.text("@:/?#&=%[], x", max_size=4))
def test_no_password_shows_however_badly_it_is_quoted(before, after):
    url = f"redis://user:{before}hunter2{after}@host:6379/0"
    assert "hunter2" not in redact(url)
    with contextlib.suppress(Invalid):
        connect(url)
