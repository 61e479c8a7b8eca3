"""The connection to S3 that the lake and the sources share."""

import os
from functools import cache

from pyarrow import fs


@cache
def _connect(region: str, endpoint: str | None) -> fs.FileSystem:
    """Reaches only the endpoint: Arrow would ask AWS for a region and EC2 for credentials."""
    os.environ.setdefault("AWS_EC2_METADATA_DISABLED", "true")
    return fs.S3FileSystem(region=region, endpoint_override=endpoint, allow_delayed_open=True)


def s3_files() -> fs.FileSystem:
    """Connect to the region and endpoint that AWS's environment variables name."""
    variable = os.environ.get
    return _connect(
        variable("AWS_REGION") or variable("AWS_DEFAULT_REGION") or "us-east-1",
        variable("AWS_ENDPOINT_URL_S3") or variable("AWS_ENDPOINT_URL"),
    )
