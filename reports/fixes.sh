# Fixes verified by interference-doctor.
# interference-doctor:sha256:7baeb0038f30eaff
# Load it with `. ./fixes.sh` in the shell that then starts the program.
# Cures: affinity:tvm.
# Not cured: spin:numpy. Only `scan --thorough` tries its fix: OPENBLAS_THREAD_TIMEOUT=4
# Left out: oversubscription:numpy. Its thread budget would slow a lone process; give --workers.
export TVM_BIND_THREADS=0
