"""nginx as a TLS proxy that serves the gateway under a path prefix, with a self-signed certificate."""

import socket
from datetime import UTC, datetime, timedelta
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from deploy.local import programs
from deploy.local.process import HOST, Server, free_port

_CONFIG = """
daemon off;
master_process off;
user {user} {group};
pid {folder}/master.pid;
error_log stderr;
events {{}}
http {{
    access_log off;
    client_body_temp_path {folder}/bodies;
    proxy_temp_path {folder}/answers;
    {http}
    server {{
        listen {host}:{port} ssl;
        ssl_certificate {folder}/identity.pem;
        ssl_certificate_key {folder}/identity.pem;
        location {prefix}/ {{
            proxy_pass {upstream};
            proxy_set_header Host $http_host;
            proxy_set_header X-Forwarded-For $remote_addr;
        }}
    }}
}}
"""


class NginxServer(Server):
    """`http` is more directives for that block, and is read at each start."""

    def __init__(self, folder: Path, upstream: str, prefix: str = "", http: str = "") -> None:
        self._port, self._prefix, self.http = free_port(), prefix, http
        self._upstream = upstream + "/" if prefix else upstream  # the slash has nginx remove the prefix
        super().__init__("nginx", folder, [self._port])
        self.origin = f"https://{HOST}:{self._port}"
        self.url = self.origin + prefix

    def _prepare(self) -> list[str | Path]:
        (self.folder / "identity.pem").write_bytes(_key_and_certificate())
        config = self.folder / "nginx.conf"
        owner = {"user": self.folder.owner(), "group": self.folder.group()}  # as root, it looks for the group nobody
        address = {"host": HOST, "port": self._port, "prefix": self._prefix}
        config.write_text(
            _CONFIG.format(folder=self.folder, upstream=self._upstream, http=self.http, **owner, **address)
        )
        return [programs.nginx(), "-e", "stderr", "-c", config]

    def _is_ready(self) -> bool:
        with socket.socket() as probe:
            return probe.connect_ex((HOST, self._port)) == 0


def _key_and_certificate() -> bytes:
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, HOST)])
    certificate = x509.CertificateBuilder(
        name, name, key.public_key(), x509.random_serial_number(), now, now + timedelta(days=1)
    ).sign(key, hashes.SHA256())
    pem = serialization.Encoding.PEM
    secret = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    return secret + certificate.public_bytes(pem)
