"""From a record to a report. Pure: it reads no file and starts no process."""
