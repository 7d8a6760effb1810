"""Where a deployment keeps its state, and so which runtime it has. No other module decides that."""

from collections.abc import Iterable
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

from tagstream.errors import InvalidSetting, TagstreamError
from tagstream.stores.base import Store
from tagstream_services.runtime.kafka.settings import KafkaSettings
from tagstream_services.runtime.kafka.site_groups import Group, GroupsFile, Membership

if TYPE_CHECKING:
    from tagstream_services.runtime.base import Runtime
    from tagstream_services.runtime.kafka.cluster import Cluster, ServicesReport
    from tagstream_services.runtime.steps import Pipeline

DEFAULT_STATE = Path("tagstream-state")


@dataclass(frozen=True)
class Deployment:
    """Either a folder, or Kafka with Redis. Each runtime is imported only when it is opened, as both take a while."""

    state: Path | None = None
    kafka: KafkaSettings | None = None
    redis: str | None = field(default=None, repr=False)
    redis_password: str | None = field(default=None, repr=False)
    membership: Membership | None = None  # if it is one group of several

    def __post_init__(self) -> None:
        if self.state and (self.kafka or self.redis):
            raise InvalidSetting("give either --state, or --kafka with --redis, but not both")
        if bool(self.kafka) != bool(self.redis):
            raise InvalidSetting("--kafka and --redis go together: give both, or --state in their place")

    def for_site(self, site: str) -> "Deployment":
        """The one that holds this site: itself, unless it is one group of several."""
        if not (self.membership and self.kafka):
            return self
        return GroupedDeployment(self.membership.file, self.kafka, self.redis_password).for_site(site)

    def check_site(self, site: str, *, writing: bool = False) -> None:
        """As `Membership.check`. Without groups, any site may be used."""
        if self.membership:
            self.membership.check(site, writing=writing)

    def describe_group(self, site: str) -> dict[str, str]:
        """The site's part of a status. Empty without groups."""
        if not self.membership:
            return {}
        target = self.membership.file.current().moving.get(site)
        return {"group": self.membership.group.name} | ({"moving_to": target.name} if target else {})

    def describe_other_copies(self, site: str) -> list[str]:
        """A sentence for each other group whose Redis holds the site, or cannot be asked."""
        if not self.membership:
            return []
        from tagstream.stores.redis import RedisStore

        sentences = []
        for group in self.membership.file.current().groups.values():
            if group == self.membership.group:
                continue
            try:
                with closing(RedisStore(group.redis, self.redis_password)) as store:
                    if store.has_site(site):
                        sentences.append(
                            f"The Redis of group {group.name} holds a copy of the site, from which nothing was erased:"
                            f" remove it with `tagstream groups drop --site {site} --group {group.name}`."
                        )
            except TagstreamError:
                sentences.append(
                    f"The Redis of group {group.name} could not be asked for a copy of the site:"
                    " run `tagstream groups check`."
                )
        return sentences

    def open(self, pipeline: "Pipeline", *, create: bool = True) -> "Runtime":
        """With `create=False`, a folder that holds no state is refused."""
        from tagstream_services.runtime.embedded import EmbeddedRuntime
        from tagstream_services.runtime.steps import Context

        if not self.kafka:
            return EmbeddedRuntime(pipeline, Context(self.open_store(create=create)))
        from tagstream_services.runtime.kafka.runtime import KafkaRuntime

        return KafkaRuntime(self.cluster(pipeline), self.open_store(), self.describe_other_copies)

    def open_store(self, *, create: bool = True) -> Store:
        """It opens even if Kafka cannot be used, so that a key can still be revoked."""
        if not (self.kafka and self.redis):
            from tagstream.stores.sqlite import SqliteStore

            return SqliteStore(self.state or DEFAULT_STATE, create=create)
        from tagstream_services.runtime.kafka.backed_up_store import BackedUpStore

        store = BackedUpStore(self.redis, self.redis_password, self.kafka)
        with suppress(TagstreamError):
            store.restore_if_wiped()
        return store

    def cluster(self, pipeline: "Pipeline", refusal: str = "this needs --kafka and --redis") -> "Cluster":
        """For what only Kafka can do. A deployment without it raises `InvalidSetting` with the `refusal`."""
        if not self.kafka:
            raise InvalidSetting(refusal)
        from tagstream_services.runtime.kafka.cluster import Cluster

        return Cluster(self.kafka, pipeline, self.membership)

    def runs_on(self, cluster: "Cluster") -> bool:
        """One cluster can have several addresses, so this asks the brokers."""
        return bool(self.kafka) and self.cluster(cluster.pipeline).id() == cluster.id()

    def check_services(self, pipeline: "Pipeline") -> "ServicesReport | None":
        """None if the steps run in no process of their own."""
        return self.cluster(pipeline).check_services() if self.kafka else None


@dataclass(frozen=True)
class GroupedDeployment:
    """Several deployments on one Kafka cluster, and the file that says which sites each holds."""

    file: GroupsFile
    kafka: KafkaSettings
    redis_password: str | None = field(default=None, repr=False)

    @classmethod
    def read(
        cls, path: Path, state: Path | None, kafka: KafkaSettings | None, redis: str | None, password: str | None = None
    ) -> "GroupedDeployment":
        """Takes what a `Deployment` does, to refuse what does not go with groups."""
        if state or redis or not kafka:
            raise InvalidSetting("--groups-file goes with --kafka, and takes the place of --redis and --state")
        return cls(GroupsFile(path), kafka, password)

    def for_group(self, group: Group) -> Deployment:
        kafka = replace(self.kafka, topic_prefix=group.topic_prefix)
        return Deployment(None, kafka, group.redis, self.redis_password, Membership(self.file, group))

    def for_site(self, site: str) -> Deployment:
        return self.for_group(self.file.current().of_site(site))

    def check_apart(self, groups: Iterable[Group]) -> None:
        """Two addresses of one database would make each site seem to have a copy."""
        from tagstream.stores.redis import RedisStore

        seen: dict[object, Group] = {}
        for group in groups:
            with closing(RedisStore(group.redis, self.redis_password)) as store:
                if (other := seen.setdefault(store.database_id(), group)) != group:
                    raise InvalidSetting(f"groups {other.name} and {group.name} use the same Redis database")
