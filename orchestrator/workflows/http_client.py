"""An HTTP client that retries until a server's rate limit expires."""

import math
import threading
from concurrent.futures import CancelledError
from contextlib import suppress
from http import HTTPStatus
from time import monotonic

import requests
from urllib3.exceptions import InvalidHeader
from urllib3.util import Retry

from trials.errors import InputError

MAX_ATTEMPTS = 8
TIMEOUT_SECONDS = 60
ERROR_BACKOFF_SECONDS = 0.5
RATE_LIMIT_BACKOFF_SECONDS = 30
"""Each backoff doubles with every attempt. This one adds up to 63 minutes; GitHub's limit is reported to last 30."""
MIN_REPORTED_PAUSE_SECONDS = 2
RETRYABLE_STATUS_CODES = (408, 500, 502, 503, 504)


class RetryingClient:
    """Gets files of one server from several threads. A failed request pauses all of them.

    urllib3's own retries would pause only the thread that failed, and could be neither shown nor interrupted.
    """

    def __init__(self, server: str) -> None:
        self.server = server
        self._thread_state = threading.local()
        self._cancelled = threading.Event()
        self._resume_time = 0.0
        self._pause_cause = ""

    def get(self, path: str) -> bytes | None:
        """Return the content at `path`, or None if the server responds with 404."""
        if not hasattr(self._thread_state, "session"):
            self._thread_state.session = requests.Session()
        url = f"{self.server}/{path}"
        for attempt in range(MAX_ATTEMPTS):
            self._wait_for_resume_time()
            try:
                response = self._thread_state.session.get(url, timeout=TIMEOUT_SECONDS)
            except requests.RequestException as error:
                cause = str(error)
                self._pause_requests(ERROR_BACKOFF_SECONDS * 2**attempt, "no connection")
                continue
            if response.ok:
                return response.content
            if response.status_code == HTTPStatus.NOT_FOUND:
                return None
            cause = f"{response.status_code} {response.reason}"
            delay_seconds = compute_retry_delay(response, attempt)
            if delay_seconds is None:
                break
            self._pause_requests(delay_seconds, cause)
        raise InputError(f"could not download {url}: {cause}. Run the command again to resume.")

    def describe_pause(self) -> str:
        """Return a countdown to the next request, or an empty string if requests are not paused."""
        remaining_seconds = math.ceil(self._resume_time - monotonic())
        if remaining_seconds < MIN_REPORTED_PAUSE_SECONDS:
            return ""
        minutes, seconds = divmod(remaining_seconds, 60)
        return f"{self._pause_cause}: retrying in {minutes}:{seconds:02}"

    def cancel(self) -> None:
        """Make every call of `get` raise `CancelledError` before its next request."""
        self._cancelled.set()

    def _pause_requests(self, seconds: float, cause: str) -> None:
        self._resume_time = max(self._resume_time, monotonic() + seconds)
        self._pause_cause = cause

    def _wait_for_resume_time(self) -> None:
        while not self._cancelled.wait(max(0, self._resume_time - monotonic())):
            if monotonic() >= self._resume_time:
                return
        raise CancelledError


def compute_retry_delay(response: requests.Response, attempt: int) -> float | None:
    """Return the seconds to wait after the failed `response`, or None if a retry cannot succeed."""
    with suppress(KeyError, InvalidHeader):
        return Retry().parse_retry_after(response.headers["Retry-After"])
    if response.status_code == HTTPStatus.TOO_MANY_REQUESTS or response.headers.get("X-RateLimit-Remaining") == "0":
        return RATE_LIMIT_BACKOFF_SECONDS * 2**attempt
    return ERROR_BACKOFF_SECONDS * 2**attempt if response.status_code in RETRYABLE_STATUS_CODES else None
