"""The services to notify. Their URLs are credentials, so no error or log line here quotes one."""

import logging
import os
import re
from collections.abc import Iterator
from pathlib import Path

import apprise

from hookgate import HandlerError
from hookgate_guards._base.settings import SetupError, Table, Text
from hookgate_guards.notify.wording import Message

_HTTP_STATUS = re.compile(r"error=(\d{3})\b")


class Settings(Table, frozen=True):
    """The plugin's table in the config. The URLs of all three are used."""

    urls: tuple[Text, ...] = ()
    urls_file: Text | None = None
    urls_env: Text | None = None


class Services:
    """The services that the settings name."""

    def __init__(self, settings: Settings, directory: str) -> None:
        for library in "apprise", "urllib3":  # Their warnings can quote a URL.
            logging.getLogger(library).addHandler(logging.NullHandler())
            logging.getLogger(library).propagate = False
        # Without an image, no reader's app fetches one from Apprise's own site.
        asset = apprise.AppriseAsset(app_id="hookgate", app_desc="hookgate", image_url_mask="")
        self._apprise = apprise.Apprise(asset=asset)
        for place, url in _urls(settings, directory):
            if not self._apprise.add(url):
                raise SetupError(
                    f"{place} is not a URL that Apprise can use here. "
                    "`apprise --details` lists its services, and the form of each"
                )
        if not self._apprise:
            raise SetupError(
                "settings: give at least one Apprise URL in urls_file, urls_env or urls"
            )

    def send(self, message: Message, seconds: float) -> None:
        """Tries every service, and then raises HandlerError if any has failed."""
        with self._apprise.notify(
            message.body,
            message.title,
            notify_type=message.kind,
            body_format=apprise.NotifyFormat.TEXT,
            timeout=seconds,
        ) as outcome:
            failures = [_failure(result) for result in outcome if not result]
            if not outcome:
                raise HandlerError("; ".join(failures) or "Apprise could not send it")


def _failure(result: apprise.NotifyResult) -> str:
    if result.status == apprise.AppriseResultStatus.TIMEOUT:
        return f"{result.name} did not answer in time"
    for entry in result.logs():
        status = _HTTP_STATUS.search(entry.message)
        if status:
            return f"{result.name} refused it with the HTTP status {status[1]}"
    return f"{result.name} could not be reached, or refused it"


def _urls(settings: Settings, directory: str) -> Iterator[tuple[str, str]]:
    """Each URL, after the words by which an error can point to it."""
    for number, url in enumerate(settings.urls):
        yield f"settings.urls[{number}]", url
    if settings.urls_file:
        for number, line in enumerate(_read(settings.urls_file, directory).splitlines(), 1):
            if line.strip() and not line.lstrip().startswith("#"):
                yield f"settings.urls_file: line {number}", line.strip()
    if settings.urls_env:
        if settings.urls_env not in os.environ:
            raise SetupError("settings.urls_env: the variable that it names is not set")
        for number, url in enumerate(os.environ[settings.urls_env].split(), 1):
            yield f"settings.urls_env: word {number}", url


def _read(name: str, directory: str) -> str:
    try:
        return Path(directory, os.path.expanduser(name)).read_text("utf-8-sig")
    except OSError as error:
        raise SetupError(f"settings.urls_file: cannot read the file: {error.strerror}") from None
    except ValueError:
        raise SetupError("settings.urls_file: the file is not text in UTF-8") from None
