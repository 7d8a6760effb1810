"""Getting tokens for OAUTHBEARER. `test_broker` signs in with them."""

from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from tagstream.errors import InvalidSetting, ServerRefused, Unavailable
from tagstream_services.runtime.kafka import oauth
from tagstream_services.runtime.kafka.settings import KafkaSettings
from tests.kafka.token_endpoint import TokenEndpoint

SECRET = "open: sesame+%"
CLIENT = {"sasl_username": "site", "sasl_password": SECRET}


def settings(**own):
    return KafkaSettings("127.0.0.1:9092", **{"security_protocol": "SASL_SSL", "sasl_mechanism": "OAUTHBEARER"} | own)


def token(endpoint, **changes):
    return oauth.token_provider(settings(oauth_token_url=endpoint.url, **CLIENT | changes)).token()


@pytest.fixture
def endpoint():
    oauth.token_provider.cache_clear()
    with TokenEndpoint("site", SECRET, lifetime=100) as endpoint:
        yield endpoint


def test_a_token_is_shared_refreshed_early_and_kept_through_an_outage_until_it_expires(endpoint, monkeypatch):
    def token_at(now):
        monkeypatch.setattr(oauth, "time", SimpleNamespace(time=lambda: now))
        with ThreadPoolExecutor(4) as threads:
            list(threads.map(token, [endpoint] * 4))
        return token(endpoint)

    assert [token_at(0), token_at(79), token_at(81)] == [endpoint.tokens[n] for n in (0, 0, 1)]
    endpoint.answer = 503, b""
    assert (token_at(170), token_at(171), endpoint.requests) == (endpoint.tokens[1], endpoint.tokens[1], 3)
    with pytest.raises(Unavailable, match="answered 503"):
        token_at(182)
    endpoint.answer = None
    assert token_at(185) == endpoint.tokens[2]


@pytest.mark.parametrize(
    ("answer", "fault"),
    [
        (None, "answered 401: invalid_client$"),
        ((302, b""), "answered 302$"),
        ((200, b"<html>sesame"), "without a usable access_token"),
        ((200, b'["sesame"]'), "without a usable access_token"),
        ((200, b'{"access_token": "sesame\\u0001a=b"}'), "without a usable access_token"),
        ((200, b'{"access_token": "sesame", "expires_in": "soon"}'), "without a usable access_token"),
    ],
)
def test_a_refusal_names_its_cause_and_no_secret(endpoint, answer, fault):
    endpoint.answer = answer
    with pytest.raises(ServerRefused, match=fault) as raised:
        token(endpoint, sasl_password="wrong sesame")
    assert "sesame" not in str(raised.value)


def test_an_endpoint_that_is_down_is_unavailable(endpoint):
    endpoint.__exit__()
    with pytest.raises(Unavailable, match=r"cannot reach the OAuth token endpoint at 127\.0\.0\.1:.*refused"):
        token(endpoint)


def test_a_bad_token_file_is_named_and_not_quoted(tmp_path):
    provider = oauth.token_provider(settings(oauth_token_file=str(file := tmp_path / "token")))
    with pytest.raises(InvalidSetting, match="cannot read the OAuth token file"):
        provider.token()
    file.write_text('{"token": "sesame"}')
    with pytest.raises(InvalidSetting, match=r"must hold one token and nothing else$"):
        provider.token()


@pytest.mark.parametrize(
    ("own", "fault"),
    [
        ({}, "either a token URL or a token file"),
        ({"oauth_token_url": "https://127.0.0.1/token"}, "client id and secret"),
        ({"oauth_token_url": "http://login.invalid/token", **CLIENT}, "must be https"),
        ({"oauth_token_url": "https://site:sesame@127.0.0.1/token", **CLIENT}, "must be https"),
        ({"oauth_token_file": "token", **CLIENT}, "takes no SASL user name"),
        ({"oauth_token_file": "token", "oauth_extensions": "auth=sesame"}, "SASL extension"),
        ({"oauth_token_file": "token", "oauth_extensions": "a=b\x01c=d"}, "SASL extension"),
        ({"oauth_token_file": "token", "security_protocol": "SSL"}, "needs the security protocol"),
        ({"oauth_token_file": "token", "sasl_mechanism": "PLAIN", **CLIENT}, "need the SASL mechanism OAUTHBEARER"),
    ],
)
def test_settings_that_cannot_work_are_refused(own, fault):
    with pytest.raises(InvalidSetting, match=fault) as raised:
        settings(**own)
    assert "sesame" not in str(raised.value)
