"""What a process checks before it takes part in a console."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager

from django.conf import settings
from django.db import connection

from approvals.actions import processes
from approvals.db import locks
from approvals.errors import Conflict
from approvals.files.store import store_id
from approvals.models import Runner, WebProcess


def console_id() -> str:
    """Labels this console's containers. A copy of its data is another console."""
    place = [str(connection.settings_dict[key]) for key in ("HOST", "PORT", "NAME")]
    return hashlib.sha256(repr([store_id(), *place]).encode()).hexdigest()[:16]


@contextmanager
def joined(*, is_web: bool) -> Iterator[None]:
    if settings.MAYRUN_HAS_REDIS:
        _ensure_same_as_the_others(is_web)
        yield
        return
    if any(kind.live().filter(is_shared=True).exists() for kind in (WebProcess, Runner)):
        raise Conflict("This console has several processes. Give all the same REDIS_URL.")
    with locks.exclusive("serve", wait=False) as is_alone:
        if not is_alone:
            raise Conflict(
                f"Another console is serving {connection.settings_dict['NAME']}. Stop it, or set "
                "MAYRUN_DATA. Several processes need REDIS_URL."
            )
        processes.recover()
        yield


def _ensure_same_as_the_others(is_web: bool) -> None:
    ours = store_id()
    if any(kind.live().exclude(store_id=ours).exists() for kind in (WebProcess, Runner)):
        raise Conflict(
            "This console's other processes keep their files elsewhere. "
            "Give all the same MAYRUN_STORAGE_URL, or share the folder files/ in MAYRUN_DATA."
        )
    if is_web and WebProcess.live().exclude(secret_key_id=settings.MAYRUN_SECRET_KEY_ID).exists():
        raise Conflict(
            "This console's other web processes have another secret key. "
            "Give all the same MAYRUN_SECRET_KEY."
        )
