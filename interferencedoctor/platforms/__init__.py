"""Reads the machine from outside: /proc, cgroups, ELF files, interpreters and installed packages."""
