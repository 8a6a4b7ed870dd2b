"""The name under which tools/bench finds a finding's script."""

from .reproduction.files import file_name

__all__ = ["file_name"]
