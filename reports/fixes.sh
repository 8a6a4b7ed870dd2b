# Fixes verified by interference-doctor.
# interference-doctor:sha256:bfbd14ed4b49264c
# Load it with `. ./fixes.sh` in the shell that then starts the program.
# Cures: affinity:tvm.
# Left out: oversubscription:numpy. Its thread budget would slow a lone process; give --workers.
# Not cured: spin:mkl. Only `scan --thorough` tries its fix: KMP_BLOCKTIME=0
# Not cured: spin:numpy. Only `scan --thorough` tries its fix: OPENBLAS_THREAD_TIMEOUT=4
export TVM_BIND_THREADS=0
