"""The JSON Schema of a report, derived from the model so that the two cannot disagree."""

import json

import msgspec

from ..model.report import SCHEMA_VERSION, Report


def schema_text() -> str:
    definitions = msgspec.json.schema(Report)["$defs"]
    top = definitions.pop("Report")
    top["properties"]["schema_version"] = {"const": SCHEMA_VERSION}
    top["properties"]["checksum"] = {"type": "string"}  # of the file, so it is not in the model
    heading = {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "interference-doctor report",
    }
    return json.dumps(top | heading | {"$defs": definitions}, indent=2) + "\n"
