"""Where the broker is, how to sign in, and what the topics are called."""

import re
from dataclasses import dataclass, field

from tagstream.errors import InvalidSetting
from tagstream_services.runtime.kafka.client_options import client_options, pairs

SECURITY_PROTOCOLS = ("PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL")
SASL_MECHANISMS = ("PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER")
INNER_FORMATS = ("auto", "blocks", "records")

_TOKEN_URL = re.compile(
    r"(https://([\w-]{1,63}(\.[\w-]{1,63})*\.?|\[[0-9A-Fa-f:]+\])|http://(localhost|127\.0\.0\.1|\[::1\]))"
    r"(:[0-9]{1,5})?([/?][!-~]*)?",
    re.ASCII,
)


def is_address(text: str) -> bool:
    """Whether it is HOST:PORT."""
    address = re.fullmatch(r"(?:[\w.-]+|\[[0-9A-Fa-f:.]+\]):([0-9]{1,5})", text)
    return address is not None and int(address[1]) <= 65535


def check_topic_prefix(prefix: str) -> None:
    if not re.fullmatch(r"[A-Za-z0-9._-]{1,200}", prefix):
        raise InvalidSetting("the topic prefix must be 1 to 200 letters, digits, '.', '_' or '-'")


@dataclass(frozen=True)
class KafkaSettings:
    servers: str = field(metadata={"help": "Kafka brokers, as HOST:PORT, separated by commas."})
    topic_prefix: str = field(default="tagstream", metadata={"help": "Starts the name of each topic and group."})
    partitions: int = field(
        default=4, metadata={"help": "Partitions of new topics: the most instances that a service can use."}
    )
    replication: int | None = field(
        default=None, metadata={"help": "Copies of each new topic. By default the broker decides."}
    )
    security_protocol: str = field(default="PLAINTEXT", metadata={"help": f"One of {', '.join(SECURITY_PROTOCOLS)}."})
    sasl_mechanism: str = field(default="PLAIN", metadata={"help": f"One of {', '.join(SASL_MECHANISMS)}."})
    sasl_username: str | None = field(default=None, metadata={"help": "User name for SASL, or OAuth client id."})
    sasl_password: str | None = field(
        default=None, repr=False, metadata={"help": "Password for SASL, or OAuth client secret."}
    )
    ssl_cafile: str | None = field(
        default=None, metadata={"help": "PEM file of the authorities to trust, in place of the system's."}
    )
    ssl_certfile: str | None = field(default=None, metadata={"help": "PEM file of this client's certificate."})
    ssl_keyfile: str | None = field(default=None, metadata={"help": "PEM file of that certificate's key."})
    session_timeout: float = field(
        default=10.0, metadata={"help": "Seconds of silence after which an instance's partitions go to another."}
    )
    oauth_token_url: str | None = field(
        default=None, repr=False, metadata={"help": "For OAUTHBEARER: the endpoint that gives tokens to the client."}
    )
    oauth_scope: str | None = field(default=None, metadata={"help": "The scope to ask that endpoint for."})
    oauth_token_file: str | None = field(
        default=None, metadata={"help": "For OAUTHBEARER: a file with the token, read for each connection."}
    )
    oauth_extensions: str | tuple[str, ...] | None = field(
        default=None,
        metadata={"help": "SASL extensions for OAUTHBEARER, as NAME=VALUE. Repeatable.", "repeats_as_tuple": True},
    )
    kafka_option: str | tuple[str, ...] | None = field(
        default=None,
        metadata={"help": "A setting for Kafka's clients, as NAME=VALUE. Repeatable.", "repeats_as_tuple": True},
    )
    skip_batch: str | tuple[str, ...] | None = field(
        default=None,
        metadata={
            "help": "An undecodable batch to give up, as the log names it. Repeatable.",
            "repeats_as_tuple": True,
        },
    )
    retention_days: float | None = field(
        default=None,
        metadata={"help": "The most days that a topic keeps a text. Changes existing topics too; inf undoes that."},
    )
    inner_format: str = field(
        default="auto",
        metadata={
            "help": "What to write to `tokens` and `candidates`: blocks, or records of one post, which other programs"
            " can read. With auto, blocks unless another consumer group has offsets there."
        },
    )

    def __post_init__(self) -> None:
        if not all(map(is_address, self.server_list)):
            raise InvalidSetting("each Kafka broker must be given as HOST:PORT")
        check_topic_prefix(self.topic_prefix)
        if self.partitions < 1 or (self.replication is not None and self.replication < 1):
            raise InvalidSetting("partitions and replication must be at least 1")
        if self.security_protocol not in SECURITY_PROTOCOLS:
            raise InvalidSetting(f"the security protocol must be one of {', '.join(SECURITY_PROTOCOLS)}")
        if self.sasl_mechanism not in SASL_MECHANISMS:
            raise InvalidSetting(f"the SASL mechanism must be one of {', '.join(SASL_MECHANISMS)}")
        if self.sasl_mechanism == "OAUTHBEARER":
            self._check_oauth()
        elif self.oauth_token_url or self.oauth_scope or self.oauth_token_file or self.oauth_extensions:
            raise InvalidSetting("the OAuth options need the SASL mechanism OAUTHBEARER")
        elif self.uses_sasl and not (self.sasl_username and self.sasl_password):
            raise InvalidSetting(f"{self.security_protocol} needs a SASL user name and password")
        if not self.uses_sasl and (self.sasl_username or self.sasl_password):
            raise InvalidSetting("a SASL user name or password needs the security protocol SASL_SSL or SASL_PLAINTEXT")
        if not self.uses_tls and (self.ssl_cafile or self.ssl_certfile or self.ssl_keyfile):
            raise InvalidSetting("TLS files need the security protocol SSL or SASL_SSL")
        if not 6 <= self.session_timeout <= 1800:
            raise InvalidSetting("the session timeout must be from 6 to 1800 seconds, as brokers require")
        if self.retention_days is not None and not self.retention_days >= 1:
            raise InvalidSetting("the retention must be at least 1 day, as events that wait for a service expire too")
        if self.inner_format not in INNER_FORMATS:
            raise InvalidSetting(f"the inner format must be one of {', '.join(INNER_FORMATS)}")
        self._check_client_options()
        self._skipped_batches()

    def _check_oauth(self) -> None:
        if not self.uses_sasl:
            raise InvalidSetting("OAUTHBEARER needs the security protocol SASL_SSL or SASL_PLAINTEXT")
        if bool(self.oauth_token_url) == bool(self.oauth_token_file):
            raise InvalidSetting("OAUTHBEARER needs either a token URL or a token file")
        if self.oauth_token_file and (self.sasl_username or self.sasl_password or self.oauth_scope):
            raise InvalidSetting("an OAuth token file takes no SASL user name, password or scope")
        if self.oauth_token_url and not (self.sasl_username and self.sasl_password):
            raise InvalidSetting("an OAuth token URL needs the client id and secret, as SASL user name and password")
        if self.oauth_token_url and not _TOKEN_URL.fullmatch(self.oauth_token_url):
            raise InvalidSetting("the OAuth token URL must be https://HOST/PATH, or http:// on this machine")
        for name, value in pairs(self.oauth_extensions, "each SASL extension"):
            if not name.isalpha() or name == "auth" or not value:
                raise InvalidSetting("a SASL extension needs a value, and a name of letters other than 'auth'")

    def _check_client_options(self) -> None:
        given = client_options(self.kafka_option)
        if given.get("request_timeout_ms", 0) >= given.get("connections_max_idle_ms", 540_000):
            raise InvalidSetting("the Kafka option connections.max.idle.ms must be more than request.timeout.ms")
        if given.get("heartbeat_interval_ms", 0) > self.session_timeout * 500:
            raise InvalidSetting("the Kafka option heartbeat.interval.ms must be at most half the session timeout")

    def _skipped_batches(self) -> list[tuple[str, int, range]]:
        given = self.skip_batch if isinstance(self.skip_batch, str) else ",".join(self.skip_batch or ())
        found = [
            re.fullmatch(r"([\w.-]+):(\d{1,9}):(\d{1,19}):(\d{1,19})", one) for one in given.replace(",", " ").split()
        ]
        if not all(found):
            raise InvalidSetting("a batch to skip must be given as TOPIC:PARTITION:OFFSET:NEXT_OFFSET")
        return [(one[1], int(one[2]), range(int(one[3]), int(one[4]))) for one in found if one]

    def offset_after_skipped(self, topic: str, partition: int, offset: int) -> int | None:
        """Where to go on, if the undecodable batch at this offset is given up."""
        spans = (span for *where, span in self._skipped_batches() if where == [topic, partition])
        return next((span.stop for span in spans if offset in span), None)

    @property
    def server_list(self) -> list[str]:
        return [server.strip() for server in self.servers.split(",")]

    @property
    def uses_sasl(self) -> bool:
        return self.security_protocol.startswith("SASL")

    @property
    def uses_tls(self) -> bool:
        return self.security_protocol.endswith("SSL")

    def topic(self, name: str) -> str:
        return f"{self.topic_prefix}.{name}"

    def group(self, service: str) -> str:
        return f"{self.topic_prefix}.{service}"
