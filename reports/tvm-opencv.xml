<?xml version="1.0" encoding="utf-8"?>
<testsuites tests="12" time="32.870" failures="1" errors="0" name="interference-doctor">
  <testsuite tests="12" time="32.870" failures="1" errors="0" skipped="1" name="interference-doctor scan">
    <properties>
      <property name="verdict" value="found" />
      <property name="summary" value="Found 1 error, 3 warnings and 3 notes." />
      <property name="fail_on" value="error" />
      <property name="python" value="3.11.7" />
      <property name="tool_version" value="0.1.0" />
    </properties>
    <testcase classname="interference-doctor.affinity" name="affinity:tvm" time="0">
      <failure message="TVM pins the calling thread to one CPU, and OpenCV and MKL inherit it" type="error">1. error     TVM pins the calling thread to one CPU, and OpenCV and MKL inherit it [affinity:tvm]
   Measured  cv2.cvtColor BGR to HSV: 3.86 ms -&gt; 7.20 ms, 1.86x slower (1.26-2.76); 3 pairs
             MKL cblas_sgemm: 1.59 ms -&gt; 3.16 ms, 1.99x slower (1.85-2.14); 1 pair
   Trigger   tvm.runtime.num_threads()
   Evidence  CPUs allowed 0-1 -&gt; 0
             OpenCV then uses 1 thread, not 2
   Fix       verified: back to 1.00x (0.93-1.07); no cost to TVM
               export TVM_BIND_THREADS=0
   Or        untested
               # At the top of your program:
               import os
               cpus = os.sched_getaffinity(0)
               # Right after tvm.runtime.num_threads():
               os.sched_setaffinity(0, cpus)
   No help   TVM_NUM_THREADS=1 OMP_NUM_THREADS=1; threadpool_limits(1): still 1.66x (1.38-1.99)</failure>
    </testcase>
    <testcase classname="interference-doctor.oversubscription" name="oversubscription:numpy" time="0">
      <system-out>2. warning   NumPy's pools outnumber the CPUs in 2 worker processes [oversubscription:numpy]
   Measured  numpy.linalg.inv in 2 processes: 2.25 ms -&gt; 7.03 ms, 3.13x slower (1.21-8.08); 1 pair
   Trigger   2 processes that call it at once
   Evidence  With 2 worker processes, 4 threads are busy, and want 3.6 of 2 CPUs
             Threads spend 45% of their time waiting for a CPU, against 3%
             308 forced switches a second, against 100
             Thread budget: 1 for each of 2 worker processes
   Fix       untested
               export OPENBLAS_NUM_THREADS=1
   Or        untested
               # At the top of your program:
               import numpy
               from threadpoolctl import threadpool_limits
               threadpool_limits(1)
   Advice    This concerns only a program with several workers; describe yours with --workers N.</system-out>
    </testcase>
    <testcase classname="interference-doctor.spin" name="spin:mkl" time="0">
      <system-out>3. warning   MKL's idle threads spin after each call, and slow OpenCV when calls alternate [spin:mkl]
   Measured  cv2.cvtColor BGR to HSV: 3.66 ms -&gt; 7.24 ms, 1.98x slower (1.84-2.12); 1 pair
   Trigger   MKL cblas_sgemm before each call
   Evidence  After a call returns, idle threads still want 1.0 CPUs
             Threads spend 33% of their time waiting for a CPU, against 8%
             616 forced switches a second, against 53
   Fix       untested
               export KMP_BLOCKTIME=0
   Or        untested
               # Right after MKL cblas_sgemm before each call:
               from threadpoolctl import threadpool_limits
               threadpool_limits(1, 'openmp')</system-out>
    </testcase>
    <testcase classname="interference-doctor.spin" name="spin:numpy" time="0">
      <system-out>4. warning   NumPy's idle threads spin after each call, and slow OpenCV when calls alternate [spin:numpy]
   Measured  cv2.cvtColor BGR to HSV: 3.66 ms -&gt; 7.22 ms, 1.98x slower (1.84-2.12); 1 pair
   Trigger   numpy.matmul before each call
   Evidence  After a call returns, idle threads still want 1.0 CPUs
             Threads spend 33% of their time waiting for a CPU, against 6%
             545 forced switches a second, against 135
   Fix       untested
               export OPENBLAS_THREAD_TIMEOUT=4
   Or        untested
               # At the top of your program:
               import numpy
               from threadpoolctl import threadpool_limits
               threadpool_limits(1, 'blas')</system-out>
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
    <testcase classname="interference-doctor.ruled-out" name="No lasting slowdown of OpenCV, TVM, NumPy and MKL from the others' steps, in either order, pins aside: at most 1.06x" time="0" />
    <testcase classname="interference-doctor.ruled-out" name="tvm.runtime.num_threads() does not slow cv2.VideoCapture (4 frames) and cv2.imdecode JPEG: at most 0.99x" time="0" />
    <testcase classname="interference-doctor.ruled-out" name="No failure, crash or hang at import, first use or exit, in either order" time="0" />
    <testcase classname="interference-doctor.ruled-out" name="A forked child can go on using TVM, OpenCV, NumPy and MKL" time="0" />
  </testsuite>
</testsuites>
<!-- interference-doctor:sha256:e9e00661e92d72d6 -->
