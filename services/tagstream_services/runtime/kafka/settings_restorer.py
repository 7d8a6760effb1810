from tagstream_services.runtime.kafka.backed_up_store import BackedUpStore as SettingsRestorer  # noqa
