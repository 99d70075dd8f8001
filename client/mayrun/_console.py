import os
from typing import Self

from mayrun._connection import Address
from mayrun._errors import MayrunError
from mayrun._session import Session
from mayrun._settings import Paths, Settings, StrPath, as_strings


class Console:
    """A console's address, and the token that an agent uses there.

    `reconnect_timeout` is how many seconds a call keeps trying while the console is away.
    A request that waits for a reviewer keeps trying until it expires.
    """

    def __init__(self, url: str, token: str, *, reconnect_timeout: float = 30) -> None:
        self._address = Address.checked(url, token, reconnect_timeout)

    @classmethod
    def from_env(cls) -> Self:
        """Read MAYRUN_URL and MAYRUN_TOKEN."""
        for name, advice in (
            ("MAYRUN_URL", "Set it to the address that `mayrun serve` prints."),
            ("MAYRUN_TOKEN", "Make a token with `mayrun token create NAME`."),
        ):
            if not os.environ.get(name, "").strip():
                raise MayrunError(f"{name} is not set. {advice}")
        return cls(os.environ["MAYRUN_URL"], os.environ["MAYRUN_TOKEN"])

    def session(
        self,
        title: str,
        *,
        inputs: Paths = (),
        work_dir: StrPath | None = None,
        writable: Paths = (),
        exclude: Paths = (),
        timeout: int | None = None,
        profile: str = "default",
        on_behalf_of: str | None = None,
    ) -> Session:
        """One job, with one workspace. Enter it with `async with`, or a plain `with`.

        Each of `inputs` is a file or folder, and arrives under its own name. The contents of
        `work_dir` go up too, and what runs change comes back to it. `timeout` is seconds a run.

        `writable` has names or globs of the files that the task is meant to change, and
        `exclude` those of files that stay behind.
        """
        settings = Settings(
            title=title,
            inputs=as_strings(inputs),
            work_dir=None if work_dir is None else os.fspath(work_dir),
            timeout=timeout,
            profile=profile,
            on_behalf_of=on_behalf_of,
            writable=as_strings(writable),
            exclude=as_strings(exclude),
        )
        return Session(self._address, settings)

    def __repr__(self) -> str:
        return f"Console({self._address.url!r})"
