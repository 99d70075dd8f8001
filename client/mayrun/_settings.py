from dataclasses import dataclass


@dataclass(frozen=True)
class Settings:
    """The arguments of `Console.session`. Nothing here names a console or a token."""

    title: str
    inputs: tuple[str, ...] = ()
    work_dir: str | None = None
    timeout: int | None = None
    profile: str = "default"
    on_behalf_of: str | None = None
