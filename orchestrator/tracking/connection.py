"""MLflow's URIs and environment variables, and the redaction of its password."""

import os
import re
from pathlib import Path
from urllib.parse import quote, unquote

from orchestrator.settings.environment import get_proxy_bypass

DATABASE = "mlflow.db"
ARTIFACTS = "mlruns"


def get_mlflow_environment() -> dict[str, str]:
    """Return the variables that must be set while MLflow is imported and called."""
    defaults = {
        "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0",  # a retried request could create a second run
        "MLFLOW_HTTP_REQUEST_TIMEOUT": "15",
        "MLFLOW_LOGGING_LEVEL": "CRITICAL",  # its messages can hold the tracking URI
    }
    return {
        **{name: os.environ.get(name, value) for name, value in defaults.items()},
        **get_proxy_bypass(),
        "MLFLOW_DISABLE_TELEMETRY": "true",
        "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",  # a run's link holds the tracking URI's password
    }


def get_local_uri(out: Path) -> str:
    """Return the tracking URI of the SQLite database in the output directory `out`."""
    return f"sqlite:///{quote(str(out / DATABASE))}"


def get_artifact_location(out: Path, uri: str) -> str | None:
    """Return the artifact location for a new experiment, or None if a tracking server assigns it.

    A database URI would default to ./mlruns, relative to the driver's working directory.
    """
    return None if uri.startswith(("http", "databricks")) else (out / ARTIFACTS).as_uri()


def redact_password(text: str) -> str:
    """Replace the password of `MLFLOW_TRACKING_URI` in `text` with asterisks."""
    uri = os.environ.get("MLFLOW_TRACKING_URI", "")
    if secret := re.search(r"://[^:/]*:(.+)@", uri):
        text = text.replace(secret[1], "***").replace(unquote(secret[1]), "***")
    return text
