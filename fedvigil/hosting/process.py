"""What both services do as processes: log to standard error, listen, and stop in order on a signal."""

import json
import logging
import signal
import ssl
import sys
import warnings
from datetime import UTC, datetime
from pathlib import Path

from shared.errors import SettingsError


class JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
            **getattr(record, "facts", {}),
        }
        if record.exc_info:
            entry["traceback"] = self.formatException(record.exc_info)
        return json.dumps(entry, ensure_ascii=False)


def become_service() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(JsonLines())
    logging.basicConfig(handlers=[handler], level=logging.WARNING)
    logging.getLogger("fedvigil").setLevel(logging.INFO)
    logging.captureWarnings(True)
    warnings.filterwarnings("ignore", "The 'alias' attribute")  # FastAPI's own use of messages that are built late
    # uvicorn raises the signal again once it has stopped; and a container's first process has no default handler.
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: sys.exit(0))


def server_tls(certificate: Path, private_key: Path | None) -> ssl.SSLContext:
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    try:
        context.load_cert_chain(certificate, private_key, password="")
    except OSError as error:
        raise SettingsError(
            f"the certificate {certificate} and its key in {private_key or certificate} cannot be used ({error}); "
            "both must be PEM, and the key must match and have no passphrase"
        ) from None
    return context
