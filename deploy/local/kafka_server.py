"""One Apache Kafka node in KRaft mode: broker and controller in a small JVM."""

from collections.abc import Mapping
from pathlib import Path

from deploy.local import programs
from deploy.local.process import HOST, Server, free_port

# Fixed, so that nodes which name each other as voters form one cluster.
CLUSTER_ID = "dGFnc3RyZWFtLWxvY2FsIQ"

JVM_OPTIONS = ["-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-Dlog4j2.level=INFO"]

SINGLE_NODE = {
    "process.roles": "broker,controller",
    "controller.listener.names": "CONTROLLER",
    "inter.broker.listener.name": "PLAINTEXT",
    "log.dirs": "data",
    "auto.create.topics.enable": "false",
    "group.initial.rebalance.delay.ms": "0",
    "offsets.topic.num.partitions": "4",
    "offsets.topic.replication.factor": "1",
    "transaction.state.log.replication.factor": "1",
    "transaction.state.log.min.isr": "1",
    "share.coordinator.state.topic.replication.factor": "1",
    "share.coordinator.state.topic.min.isr": "1",
    "log.cleaner.dedupe.buffer.size": str(16 * 2**20),
    # A killed broker cannot register again until its old session has expired.
    "broker.heartbeat.interval.ms": "500",
    "broker.session.timeout.ms": "4000",
}


class KafkaServer(Server):
    """`listeners` adds ports by protocol, such as `{"SASL_SSL": 9094}`, beside the plain one at `address`.

    `config` adds or replaces broker properties, and is read at each start. For a cluster, give each node its own
    `node_id`, set `controller.quorum.voters` to every node's `voter`, and `launch()` all before waiting for any.
    """

    def __init__(
        self,
        folder: Path,
        *,
        port: int | None = None,
        controller_port: int | None = None,
        node_id: int = 1,
        listeners: Mapping[str, int] | None = None,
        config: Mapping[str, str] | None = None,
    ) -> None:
        self.port = port or free_port()
        ports = {"PLAINTEXT": self.port, "CONTROLLER": controller_port or free_port(), **(listeners or {})}
        self.address = f"{HOST}:{self.port}"
        self.voter = f"{node_id}@{HOST}:{ports['CONTROLLER']}"
        self.config = {
            **SINGLE_NODE,
            "node.id": str(node_id),
            "controller.quorum.voters": self.voter,
            "listeners": ",".join(f"{protocol}://{HOST}:{number}" for protocol, number in ports.items()),
            **(config or {}),
        }
        super().__init__("kafka", folder, list(ports.values()))

    def _prepare(self) -> list[str | Path]:
        data = self.folder / self.config["log.dirs"]
        properties = self.folder / "server.properties"
        properties.write_text("".join(f"{name}={value}\n" for name, value in self.config.items()))
        java: list[str | Path] = [programs.java(), *JVM_OPTIONS, "-cp", programs.kafka_jars() / "*"]
        if not (data / "meta.properties").exists():
            format_storage = ["kafka.tools.StorageTool", "format", "-t", CLUSTER_ID, "-c", properties.name]
            programs.run("Formatting Kafka's storage", [*java, *format_storage], folder=self.folder)
        return [*java, "kafka.Kafka", properties.name]

    def _is_ready(self) -> bool:
        return "Kafka Server started" in self._output()
