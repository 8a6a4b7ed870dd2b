"""LLVM OpenMP."""

NAME = "libomp"
TITLE = "LLVM OpenMP"
PACKAGES = ["llvm-openmp"]
SHARED_OBJECTS = ["libomp.so*", "libomp-*.so*", "libomp.dylib", "libomp.dll", "libomp140*.dll"]
SAME_AS = "libgomp"
