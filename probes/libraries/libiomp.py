"""Intel OpenMP."""

NAME = "libiomp"
TITLE = "Intel OpenMP"
PACKAGES = ["intel-openmp", "libiomp5"]
SHARED_OBJECTS = ["libiomp5.so", "libiomp5-*.so", "libiomp5.dylib", "libiomp5md.dll"]
SAME_AS = "libgomp"
