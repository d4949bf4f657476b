import ssl
from dataclasses import dataclass
from pathlib import Path

import grpc

from groningen.errors import InputError


@dataclass(frozen=True)
class Tls:
    """The paths of the PEM files for TLS. Creating one raises InputError if they are unusable."""

    # What the other side's certificate must be signed by. Default: a public authority.
    authority: Path | None = None
    # This side's certificate. A server needs one, and so does a client under mutual TLS.
    certificate: Path | None = None
    key: Path | None = None
    requires_client_certificate: bool = False

    def __post_init__(self) -> None:
        if bool(self.certificate) != bool(self.key):
            raise InputError("a TLS certificate and its key go together")
        if self.requires_client_certificate and not (self.authority and self.certificate):
            raise InputError("mutual TLS needs a certificate, its key and an authority")
        # gRPC would only fail to connect, without saying why.
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        try:
            names = str(self.authority)
            if self.authority:
                context.load_verify_locations(self.authority)
            names = f"{self.certificate} with {self.key}"
            if self.certificate:
                context.load_cert_chain(self.certificate, self.key, password="")
        except OSError as error:
            raise InputError(f"can't use {names} for TLS: {error.strerror}") from None

    def server_credentials(self) -> grpc.ServerCredentials:
        assert self.certificate and self.key
        return grpc.ssl_server_credentials(
            [(self.key.read_bytes(), self.certificate.read_bytes())],
            _read(self.authority) if self.requires_client_certificate else None,
            self.requires_client_certificate,
        )

    def channel_credentials(self) -> grpc.ChannelCredentials:
        return grpc.ssl_channel_credentials(
            _read(self.authority), _read(self.key), _read(self.certificate)
        )


def _read(path: Path | None) -> bytes | None:
    return path.read_bytes() if path else None
