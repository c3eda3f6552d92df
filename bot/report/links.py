"""Addresses of the status pages, signed so that a link opens one bisection and nothing else."""

import hmac
from dataclasses import dataclass, field

from workers.config.settings import Settings
from workers.config.variables import Variables


@dataclass(frozen=True)
class Links:
    base: str
    secret: str | None = field(repr=False)
    """None when the pages are public."""

    def bisection(self, bisection_id: str) -> str:
        """The address of a bisection's page."""
        return f"{self.base}/bisections/{bisection_id}{self._query(bisection_id)}"

    def trial(self, bisection_id: str, trial_id: str) -> str:
        """The address of a trial's log, at its error."""
        return f"{self.base}/bisections/{bisection_id}/trials/{trial_id}{self._query(bisection_id)}#error"

    def _query(self, bisection_id: str) -> str:
        return f"?key={link_key(self.secret, bisection_id)}" if self.secret else ""


def link_key(secret: str, bisection_id: str) -> str:
    """The signature that opens one bisection's pages."""
    # The secret also signs webhooks. Signing with a key derived from it keeps a link from passing for such a signature.
    signing_key = hmac.digest(b"xla-bisect page links", secret.encode(), "sha256")
    return hmac.digest(signing_key, bisection_id.encode(), "sha256").hex()[:32]


def page_links(settings: Settings, variables: Variables) -> Links | None:
    """The maker of links for comments. None unless the config says where the pages are reached."""
    service = settings.service
    if not service.url or not (service.public_pages or variables.webhook_secret):
        return None
    return Links(service.url.rstrip("/"), None if service.public_pages else variables.webhook_secret)
