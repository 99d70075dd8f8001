import re
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field, ValidationInfo
from pydantic_core import PydanticCustomError

from sandbox.backends.description import Description, Isolation, Phrase

_IMAGE_WITH_DIGEST = re.compile(r"[^@]+@sha256:[0-9a-f]{64}")


class KubernetesSettings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    namespace: Annotated[str, Field(pattern=r"^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$")] = (
        "mayrun-sandboxes"
    )
    # A label that the nodes must have. A NoSchedule taint of the same key and value is tolerated.
    node_pool: Annotated[str, Field(pattern=r"^[A-Za-z0-9_./-]+=[A-Za-z0-9_.-]+$")] | None = None
    # How long a pod may wait for a node and for its image.
    start_seconds: Annotated[int, Field(ge=5, le=900)] = 120
    # What the scheduler sets aside, if it is less than the limit.
    reserved_cpus: Annotated[float, Field(ge=0.001, le=1024)] = 0.1
    reserved_memory_mib: Annotated[int, Field(ge=32, le=2**22)] | None = None


class Kubernetes(Description):
    name = "kubernetes"
    implementation = "sandbox.backends.kubernetes.backend:KubernetesBackend"
    isolation = Isolation.CONTAINER
    table = KubernetesSettings
    library = "kubernetes"

    def __init__(self, settings: KubernetesSettings | None) -> None:
        if settings:
            self.facts = {"Namespace": Phrase(settings.namespace)}

    @staticmethod
    def check_table(settings: object, so_far: ValidationInfo) -> object:
        is_chosen = so_far.data.get("backend") == "kubernetes"
        if is_chosen and not _IMAGE_WITH_DIGEST.fullmatch(so_far.data.get("image", "")):
            raise PydanticCustomError(
                "image", "Name the image as NAME@sha256:DIGEST, since nodes can differ on a tag"
            )
        return settings
