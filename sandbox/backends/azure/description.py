import re
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, field_validator
from pydantic_core import PydanticCustomError

from sandbox.backends.description import Description, Isolation, Phrase

# A token opens every pool that its identity may use, so a slip here must not send one elsewhere.
# The loopback address is for a stand-in.
_POOL = re.compile(
    r"https://(?:(?:[a-z0-9-]+\.)+dynamicsessions\.io|127\.0\.0\.1:(?:[1-5]?\d{4}|6[0-4]\d{3}))"
    r"/subscriptions/[\w-]+/resourceGroups/[\w().%-]*[\w()-]/sessionPools/[\w-]+",
    re.ASCII | re.IGNORECASE,
)

Credential = Literal["environment", "managed-identity", "workload-identity", "cli"]


class AzureSettings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    pool: Annotated[str, Field(max_length=500)]
    # Whoever looked at the pool's network setting, which a session's token cannot read.
    egress_off_attested_by: Annotated[str, Field(pattern=r"^[^\p{C}\s][^\p{C}]*$", max_length=100)]
    credential: Credential = "environment"
    # A `host:port` that would answer if egress were on.
    egress_probe: Annotated[str, Field(pattern=r"^[A-Za-z0-9.-]{1,253}:[0-9]{1,5}$")] | None = None

    @field_validator("pool")
    @classmethod
    def _is_a_pools_address(cls, address: str) -> str:
        if not _POOL.fullmatch(address := address.strip().rstrip("/")):
            raise PydanticCustomError(
                "pool",
                "Give the pool's management endpoint: https://REGION.dynamicsessions.io"
                "/subscriptions/ID/resourceGroups/GROUP/sessionPools/NAME",
            )
        return address


class Azure(Description):
    name = "azure"
    implementation = "sandbox.backends.azure.backend:AzureBackend"
    isolation = Isolation.PROVIDER
    table = AzureSettings
    library = "azure.identity"
    max_timeout = 220
    started = "in an Azure session"
    resources = "As Azure allots"

    def __init__(self, settings: AzureSettings) -> None:
        pool, attester = settings.pool, settings.egress_off_attested_by
        pool_name = pool.rpartition("/")[2]
        self.runs_on = pool
        self.place = Phrase("the Azure pool ", pool_name, in_full=pool)
        self.facts = {"Pool": Phrase(name=pool_name, in_full=pool)}
        self.network = Phrase("Off, as ", attester, " attests")
        self.unkept = {
            "contained": (
                "The walls are Azure's, and Mayrun cannot verify them. "
                f"That egress is off is attested by {attester}. "
                "Code can tamper with its own session's results and later runs."
            ),
            "bound": "The approval names the pool, whose Python and packages Azure may change.",
        }
