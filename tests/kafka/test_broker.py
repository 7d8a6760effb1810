"""A broker of its own, which asks for passwords, tokens and certificates, and which may be killed."""

import ipaddress
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat
from kafka.admin import ScramMechanism, UserScramCredentialUpsertion
from kafka.net.sasl.oauth import SaslMechanismOAuth

from deploy.local import KafkaServer, free_port
from deploy.local.process import HOST
from tagstream.errors import TagstreamError, Unavailable
from tagstream_services.pipeline import PIPELINE, POSTS
from tagstream_services.runtime.kafka import clients
from tagstream_services.runtime.kafka.cluster import Cluster
from tagstream_services.runtime.kafka.producer import Producer
from tagstream_services.sites.keys import create_key
from tests.gateway.served import Served, refusal
from tests.kafka.pipeline import TOY, Pipeline, eventually, fresh_settings, lags, post
from tests.kafka.token_endpoint import TokenEndpoint, make_token

pytestmark = pytest.mark.whole_stack

PASSWORD = "open-sesame"


def write_certificate(folder):
    """One self-signed certificate, which serves as the authority, the broker's and the client's."""
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "test")])
    now, day = datetime.now(UTC), timedelta(days=1)
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    host = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address(HOST))])
    certificate = builder.add_extension(host, critical=False).sign(key, hashes.SHA256()).public_bytes(Encoding.PEM)
    secret = key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
    for file, content in {"cert.pem": certificate, "key.pem": secret, "both.pem": secret + certificate}.items():
        (folder / file).write_bytes(content)


@pytest.fixture(scope="module")
def broker(tmp_path_factory):
    folder = tmp_path_factory.mktemp("broker")
    write_certificate(folder)
    ports = {"SASL_SSL": free_port(), "SSL": free_port()}
    security = "org.apache.kafka.common.security"
    login = f'{security}.plain.PlainLoginModule required user_site="{PASSWORD}";'
    config = {
        "listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SSL:SSL,SASL_SSL:SASL_SSL",
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": folder / "both.pem",
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": folder / "cert.pem",
        "listener.name.ssl.ssl.client.auth": "required",
        "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-512,OAUTHBEARER",
        "listener.name.sasl_ssl.plain.sasl.jaas.config": login,
        "listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config": f"{security}.scram.ScramLoginModule required;",
        # Kafka's own validator for tests checks a token's times and scope. The broker hangs up when a token expires.
        "listener.name.sasl_ssl.oauthbearer.sasl.jaas.config": f"{security}.oauthbearer.OAuthBearerLoginModule required"
        ' unsecuredLoginStringClaim_sub="broker" unsecuredValidatorRequiredScope="kafka";',
        "listener.name.sasl_ssl.oauthbearer.connections.max.reauth.ms": "60000",
    }

    def settings(protocol, **changes):
        files = {"ssl_certfile": str(folder / "cert.pem"), "ssl_keyfile": str(folder / "key.pem")}
        own = files if protocol == "SSL" else {"sasl_username": "site", "sasl_password": PASSWORD}
        own |= {"security_protocol": protocol, "ssl_cafile": str(folder / "cert.pem")}
        return fresh_settings(f"{HOST}:{ports[protocol]}", **own | changes)

    with KafkaServer(folder, listeners=ports, config=config) as server:
        with clients.admin(fresh_settings(server.address), timeout=30) as admin:
            user = UserScramCredentialUpsertion("site", ScramMechanism.SCRAM_SHA_512, PASSWORD)
            admin.alter_user_scram_credentials([user])
        yield SimpleNamespace(server=server, settings=settings, certificate=folder / "both.pem")


def tokenized(pipeline):
    return set(pipeline.tokenized())


@pytest.mark.parametrize("protocol", ["SSL", "SASL_SSL"])
def test_a_service_signs_in_with_a_certificate_or_scram(broker, tmp_path, protocol):
    with Pipeline(tmp_path, broker.settings(protocol, sasl_mechanism="SCRAM-SHA-512"), TOY) as pipeline:
        pipeline.start("tokenizer")
        pipeline.send([post(1)])
        eventually(lambda: tokenized(pipeline) == {"1"})


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"sasl_password": "wrong-sesame"}, "Invalid username or password|wrong password"),
        ({"ssl_cafile": None}, "certificate verify failed"),
        ({"ssl_cafile": "missing.pem"}, "missing.pem"),
    ],
)
def test_a_failed_sign_in_names_its_cause(broker, changes, cause):
    cluster = Cluster(broker.settings("SASL_SSL", **changes), PIPELINE)
    with Producer(cluster) as producer, pytest.raises(TagstreamError, match=cause) as raised:
        producer.send(POSTS, [post(1)])
    assert "sesame" not in str(raised.value)


def test_clients_outlive_their_oauth_tokens_and_an_outage_of_the_endpoint(broker, tmp_path):
    with TokenEndpoint("site", PASSWORD, lifetime=3, certificate=broker.certificate) as endpoint:
        oauth = {"oauth_token_url": endpoint.url, "oauth_scope": "kafka", "oauth_extensions": "logicalCluster=lkc-1"}
        with Pipeline(tmp_path, broker.settings("SASL_SSL", sasl_mechanism="OAUTHBEARER", **oauth), TOY) as pipeline:
            [tokenizer] = pipeline.start("tokenizer")
            sent, enough = [], len(endpoint.tokens) + 6  # in two processes

            def send_one():
                sent.append(str(len(sent)))
                pipeline.send([post(sent[-1])])
                return len(endpoint.tokens) >= enough

            eventually(send_one)
            endpoint.answer = 503, b""
            eventually(lambda: tokenizer.logged("answered 503") and tokenizer.logged("Unable connect"))
            endpoint.answer = None
            asked = len(endpoint.tokens)
            eventually(lambda: len(endpoint.tokens) > asked)
            send_one()
            eventually(lambda: tokenized(pipeline) == set(sent))
            eventually(lambda: not lags(pipeline.cluster)["tokenizer"] and tokenizer.get("/healthz")[0] == 200)
    assert not [secret for secret in (PASSWORD, *endpoint.tokens) if secret in tokenizer.log.read_text()]


def test_a_token_file_is_read_anew_and_extensions_reach_the_broker(broker, tmp_path, monkeypatch):
    oauth = {"sasl_mechanism": "OAUTHBEARER", "oauth_token_file": str(file := tmp_path / "token")}
    oauth |= {"sasl_username": None, "sasl_password": None, "oauth_extensions": "logicalCluster=lkc-1,identityPoolId=p"}
    settings, sent, auth_bytes = broker.settings("SASL_SSL", **oauth), [], SaslMechanismOAuth.auth_bytes
    monkeypatch.setattr(SaslMechanismOAuth, "auth_bytes", lambda self: sent.append(auth_bytes(self)) or sent[-1])
    file.write_text(wrong := make_token("another-scope", 600))
    with pytest.raises(TagstreamError, match=r"insufficient_scope|wrong password, token") as raised:
        Cluster(settings, PIPELINE).create_topics(2)
    assert wrong not in str(raised.value)
    file.write_text(make_token("kafka", 600) + "\n")
    with Pipeline(tmp_path, settings, TOY) as pipeline:
        pipeline.start("tokenizer")
        pipeline.send([post(1)])
        eventually(lambda: tokenized(pipeline) == {"1"})
    assert sent[-1].endswith(b"\x01logicalCluster=lkc-1\x01identityPoolId=p\x01\x01")


def test_producers_and_services_with_a_password_outlive_a_killed_broker(broker, tmp_path):
    settings = broker.settings("SASL_SSL")
    with Pipeline(tmp_path, settings, TOY) as pipeline, Producer(pipeline.cluster) as producer:
        [tokenizer] = pipeline.start("tokenizer")
        pipeline.send(post(n) for n in range(2999))
        producer.send(POSTS, [post(2999)])
        broker.server.kill()
        running = threading.active_count()

        def refused(n):
            with pytest.raises(Unavailable, match="Kafka"):
                producer.send(POSTS, [post(f"refused{n}")])

        for _ in ("with a connection that broke", "with none"):
            with ThreadPoolExecutor(6) as threads:
                list(threads.map(refused, range(6)))
        eventually(lambda: threading.active_count() < running)

        broker.server.start()
        pipeline.send([post("after")])
        producer.send(POSTS, [post("again")])
        eventually(lambda: tokenized(pipeline) == {*map(str, range(3000)), "after", "again"})
        eventually(lambda: tokenizer.get("/healthz")[0] == 200)
        assert PASSWORD not in tokenizer.log.read_text()


def test_suggest_outlives_both_redis_and_kafka(broker, tmp_path):
    with Pipeline(tmp_path, fresh_settings(broker.server.address), TOY) as pipeline:
        key = create_key(pipeline.store, "forum", "secret")
        pipeline.start("tokenizer", "scorer", "learner")
        with Served(tmp_path / "gateway", place=pipeline.options, command=("run", "gateway")) as gateway:
            site = gateway.site("forum", key).teach()
            eventually(lambda: len(site.suggested("sourdough espresso blade")) == 3)
            pipeline.redis.kill()
            broker.server.kill()  # the module's last test, so it can stay down
            refused = site("PUT", "/posts/2", json={"text": "a loaf"})
            assert (refusal(refused), refused.headers["retry-after"]) == ((503, None), "2")
            assert site.suggested("espresso")[0] == "coffee"
            assert refusal(gateway.site(site.name)("POST", "/suggest", json={"text": "a"})) == (401, "Authorization")
