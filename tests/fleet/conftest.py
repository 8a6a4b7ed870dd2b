from fixtures.saved_reports import own_folder  # noqa: F401
