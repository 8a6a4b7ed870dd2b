# Fixes verified by interference-doctor.
# Source it before the program starts.
# Cures: float-mode:flusher.
export FLUSHER_FTZ=0
