"""The data that travels from probes to renderers. reports/schema.json is generated from it."""
