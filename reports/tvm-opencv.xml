<?xml version="1.0" encoding="utf-8"?>
<testsuites tests="11" time="14.480" failures="1" errors="0" name="interference-doctor">
  <testsuite tests="11" time="14.480" failures="1" errors="0" skipped="1" name="interference-doctor scan">
    <properties>
      <property name="verdict" value="found" />
      <property name="summary" value="Found 1 error, 3 warnings and 3 notes." />
      <property name="fail_on" value="error" />
      <property name="python" value="3.11.7" />
      <property name="tool_version" value="0.1.0" />
    </properties>
    <testcase classname="interference-doctor.affinity" name="affinity:tvm" time="0">
      <failure message="TVM pins the calling thread to one CPU, and OpenCV and MKL inherit it" type="error">1. error     TVM pins the calling thread to one CPU, and OpenCV and MKL inherit it [affinity:tvm]
   Measured  cv2.cvtColor BGR to HSV: 1.58 ms -&gt; 3.13 ms, 1.99x slower (1.92-2.05); 3 pairs
             cv2.cvtColor BGR to RGB: 95.7 us -&gt; 0.18 ms, 1.89x slower (1.75-2.03); 1 pair
             MKL cblas_sgemm: 0.68 ms -&gt; 1.21 ms, 1.79x slower (1.66-1.93); 1 pair
   Trigger   tvm.runtime.num_threads()
   Evidence  CPUs allowed 0-1 -&gt; 0
             OpenCV then uses 1 thread, not 2
   Fix       verified: back to 1.00x (0.93-1.07); no cost to TVM
               export TVM_BIND_THREADS=0
   Or        untested
               import os
               cpus = os.sched_getaffinity(0)
               # ... then, right after tvm.runtime.num_threads():
               os.sched_setaffinity(0, cpus)
   No help   TVM_NUM_THREADS=1 OMP_NUM_THREADS=1; threadpool_limits(1): still 1.97x (1.84-2.12)</failure>
    </testcase>
    <testcase classname="interference-doctor.spin" name="spin:mkl" time="0">
      <system-out>2. warning   MKL's idle threads spin after each call, and slow OpenCV when calls alternate [spin:mkl]
   Measured  cv2.cvtColor BGR to HSV: 1.57 ms -&gt; 3.14 ms, 1.99x slower (1.86-2.14); 1 pair
   Trigger   MKL cblas_sgemm before each call
   Evidence  After a call returns, idle threads still want 1.0 CPUs
             Threads spend 35% of their time waiting for a CPU, against 1%
             2,529 forced switches a second, against 234
   Fix       untested
               export KMP_BLOCKTIME=0
   Or        untested
               # ... then, right after MKL cblas_sgemm before each call:
               from threadpoolctl import threadpool_limits
               threadpool_limits(1, 'openmp')</system-out>
    </testcase>
    <testcase classname="interference-doctor.spin" name="spin:numpy" time="0">
      <system-out>3. warning   NumPy's idle threads spin after each call, and slow OpenCV when calls alternate [spin:numpy]
   Measured  cv2.cvtColor BGR to HSV: 1.57 ms -&gt; 2.75 ms, 1.74x slower (1.55-1.96); 1 pair
   Trigger   numpy.matmul before each call
   Evidence  After a call returns, idle threads still want 1.0 CPUs
             Threads spend 43% of their time waiting for a CPU, against 8%
   Fix       untested
               export OPENBLAS_THREAD_TIMEOUT=4
   Or        untested
               import numpy
               from threadpoolctl import threadpool_limits
               threadpool_limits(1, 'blas')</system-out>
    </testcase>
    <testcase classname="interference-doctor.oversubscription" name="oversubscription:numpy" time="0">
      <system-out>4. warning   NumPy's pools outnumber the CPUs in 2 worker processes [oversubscription:numpy]
   Measured  numpy.linalg.inv in 2 processes: 0.96 ms -&gt; 1.43 ms, 1.49x slower (1.39-1.60); 1 pair
   Trigger   2 processes that call it at once
   Evidence  With 2 worker processes, 4 threads are busy, and want 3.5 of 2 CPUs
             Threads spend 44% of their time waiting for a CPU, against 4%
             298 forced switches a second, against 91
             Thread budget: 1 for each of 2 worker processes
   Fix       untested
               export OPENBLAS_NUM_THREADS=1
   Or        untested
               import numpy
               from threadpoolctl import threadpool_limits
               threadpool_limits(1)
   Advice    This concerns only a program with several workers; describe yours with --workers N.</system-out>
    </testcase>
    <testcase classname="interference-doctor.environment" name="environment:tvm" time="0">
      <system-out>5. note      TVM changes the SIGSEGV handler for the whole process [environment:tvm]
   Trigger   import tvm
   Evidence  Installs a handler for SIGSEGV
             Reached through imports: tvm -&gt; tvm_ffi</system-out>
    </testcase>
    <testcase classname="interference-doctor.environment" name="environment:cv2" time="0">
      <system-out>6. note      OpenCV changes LD_LIBRARY_PATH for the whole process [environment:cv2]
   Trigger   import cv2
   Evidence  Sets LD_LIBRARY_PATH</system-out>
    </testcase>
    <testcase classname="interference-doctor.environment" name="environment:mkl" time="0">
      <system-out>7. note      MKL changes MEMKIND_HEAP_MANAGER for the whole process [environment:mkl]
   Trigger   the first call of MKL cblas_sgemm
   Evidence  Sets MEMKIND_HEAP_MANAGER</system-out>
    </testcase>
    <testcase classname="interference-doctor.not-checked" name="several workers with MKL" time="0">
      <skipped message="--thorough settles it" />
    </testcase>
    <testcase classname="interference-doctor.ruled-out" name="No lasting slowdown of OpenCV, TVM, NumPy and MKL from the others' steps, in either order, pins aside: at most 1.08x" time="0" />
    <testcase classname="interference-doctor.ruled-out" name="No failure, crash or hang at import, first use or exit, in either order" time="0" />
    <testcase classname="interference-doctor.ruled-out" name="A forked child can go on using TVM, OpenCV, NumPy and MKL" time="0" />
  </testsuite>
</testsuites>
<!-- interference-doctor:sha256:803e6844f8693b7e -->
