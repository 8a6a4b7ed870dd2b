from fixtures.saved_reports import founding, own_folder, saved  # noqa: F401
