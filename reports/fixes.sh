# Fixes verified by interference-doctor.
# Source it before the program starts.
# Cures: affinity:tvm, spin:numpy, spin:mkl.
# Left out: oversubscription:numpy. Its thread budget would slow a lone process; give --workers.
export TVM_BIND_THREADS=0
export OPENBLAS_THREAD_TIMEOUT=4
export KMP_BLOCKTIME=0
