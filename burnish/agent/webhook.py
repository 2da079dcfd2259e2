"""Tells an application how its held requests ended, at least once, signed as Standard Webhooks describes."""

import base64
import hmac
import json
import logging
import os
import time
from datetime import UTC, datetime

from pydantic import Field, HttpUrl

from burnish.agent.results import Result, result_for
from burnish.errors import InputError, describe
from burnish.files.settings import Settings
from burnish.ledger import Ledger
from burnish.ledger.redaction import remember

TIMEOUT = 10
FIRST_PAUSE, LONGEST_PAUSE = 2, 3600
_log = logging.getLogger("burnish")


class WebhookSettings(Settings):
    url: HttpUrl
    secret_env: str = Field("BURNISH_WEBHOOK_SECRET", pattern=r"^[A-Za-z_]\w*$")

    def key(self) -> bytes:
        if not (secret := os.getenv(self.secret_env, "").strip()):
            raise InputError(f"The webhook is signed with a secret. Set one in {self.secret_env}.")
        remember(secret)
        try:
            return base64.b64decode(secret[6:], validate=True) if secret.startswith("whsec_") else secret.encode()
        except ValueError:
            raise InputError(f"{self.secret_env} starts with whsec_, and what follows is not Base64.") from None


def deliver_due(ledger: Ledger, settings: WebhookSettings) -> int:
    """Returns how many were taken. It stops at the first that fails, since the next would too."""
    delivered = 0
    while claimed := ledger.deliveries.claim(3 * TIMEOUT):
        trace_id, tries = claimed
        pause = min(FIRST_PAUSE * 2 ** min(tries, 20), LONGEST_PAUSE)
        if (result := result_for(ledger, trace_id)).status == "pending":  # a pipeline's later step has yet to run
            ledger.deliveries.put_off(trace_id, min(tries + 1, 5), min(pause, 60))
        elif fault := _send(result, settings):
            _log.warning("The webhook for %s %s. It is tried again in %d s.", trace_id, fault, pause)
            ledger.deliveries.put_off(trace_id, tries + 1, pause)
            break
        else:
            ledger.deliveries.remove(trace_id)
            delivered += 1
    return delivered


def _send(result: Result, settings: WebhookSettings) -> str | None:
    import httpx

    event = {"type": "review.decided", "timestamp": datetime.now(UTC).isoformat(), "data": vars(result)}
    body, at = json.dumps(event), str(int(time.time()))
    signature = hmac.digest(settings.key(), f"{result.trace_id}.{at}.{body}".encode(), "sha256")
    headers = {"content-type": "application/json", "webhook-id": result.trace_id, "webhook-timestamp": at}
    headers["webhook-signature"] = f"v1,{base64.b64encode(signature).decode()}"
    try:
        with httpx.stream("POST", str(settings.url), content=body, headers=headers, timeout=TIMEOUT) as answer:
            return None if answer.is_success else f"got status {answer.status_code}"
    except httpx.HTTPError as error:
        return f"failed ({describe(error)})"
