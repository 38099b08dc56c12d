"""What a metadata file must hold."""

REQUIRED = ("name", "version")


def faults(metadata):
    return [f"{key} is missing" for key in REQUIRED if key not in metadata]
