# Fixes verified by interference-doctor.
# interference-doctor:sha256:2e7c67919b69fe83
# Source it before the program starts.
# Cures: affinity:tvm.
# Not cured: spin:mkl. Only `scan --thorough` tries its fix: KMP_BLOCKTIME=0
# Not cured: spin:numpy. Only `scan --thorough` tries its fix: OPENBLAS_THREAD_TIMEOUT=4
# Left out: oversubscription:numpy. Its thread budget would slow a lone process; give --workers.
export TVM_BIND_THREADS=0
