"""A profile's `[azure]` table."""

import re
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, field_validator
from pydantic_core import PydanticCustomError

AZURE_RUN_SECONDS = 220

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

    @property
    def pool_name(self) -> str:
        return self.pool.rpartition("/")[2]
