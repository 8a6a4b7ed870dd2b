<?xml version="1.0" encoding="utf-8"?>
<testsuites tests="12" time="17.950" failures="1" errors="0" name="interference-doctor">
  <testsuite tests="12" time="17.950" failures="1" errors="0" skipped="2" name="interference-doctor scan">
    <properties>
      <property name="verdict" value="found" />
      <property name="summary" value="Found 1 error, 2 warnings and 3 notes." />
      <property name="fail_on" value="error" />
      <property name="python" value="3.11.7" />
      <property name="tool_version" value="0.1.0" />
    </properties>
    <testcase classname="interference-doctor.affinity" name="affinity:tvm" time="0">
      <failure message="TVM pins the calling thread to one CPU, and OpenCV and MKL inherit it" type="error">1. error     TVM pins the calling thread to one CPU, and OpenCV and MKL inherit it [affinity:tvm]
   Measured  cv2.cvtColor BGR to HSV: 1.59 ms -&gt; 3.15 ms, 1.98x slower (1.91-2.04); 3 pairs
             cv2.cvtColor BGR to RGB: 0.27 ms -&gt; 0.62 ms, 2.26x slower (1.90-2.68); 1 pair
             MKL cblas_sgemm: 0.40 ms -&gt; 0.71 ms, 1.78x slower (1.50-2.12); 1 pair
   Trigger   tvm.runtime.num_threads()
   Evidence  CPUs allowed 0-1 -&gt; 0
             OpenCV then uses 1 thread, not 2
   Fix       verified: back to 1.00x (0.92-1.09); no cost to TVM
               export TVM_BIND_THREADS=0
   Or        untested
               # At the top of your program:
               import os
               cpus = os.sched_getaffinity(0)
               # Right after tvm.runtime.num_threads():
               os.sched_setaffinity(0, cpus)
   No help   TVM_NUM_THREADS=1 OMP_NUM_THREADS=1; threadpool_limits(1): still 1.96x (1.82-2.11)</failure>
    </testcase>
    <testcase classname="interference-doctor.spin" name="spin:numpy" time="0">
      <system-out>2. warning   NumPy's idle threads spin after each call, and slow OpenCV when calls alternate [spin:numpy]
   Measured  cv2.cvtColor BGR to HSV: 1.70 ms -&gt; 3.15 ms, 1.85x slower (1.71-2.00); 1 pair
   Trigger   numpy.matmul before each call
   Evidence  After a call returns, idle threads still want 1.0 CPUs
             Threads spend 38% of their time waiting for a CPU, against 15%
             707 forced switches a second, against 145
   Fix       untested
               export OPENBLAS_THREAD_TIMEOUT=4
   Or        untested
               # At the top of your program:
               import numpy
               from threadpoolctl import threadpool_limits
               threadpool_limits(1, 'blas')</system-out>
    </testcase>
    <testcase classname="interference-doctor.oversubscription" name="oversubscription:numpy" time="0">
      <system-out>3. warning   NumPy's pools outnumber the CPUs in 2 worker processes [oversubscription:numpy]
   Measured  numpy.linalg.inv in 2 processes: 2.06 ms -&gt; 3.18 ms, 1.54x slower (1.10-2.16); 1 pair
   Trigger   2 processes that call it at once
   Evidence  With 2 worker processes, 4 threads are busy, and want 3.3 of 2 CPUs
             Threads spend 40% of their time waiting for a CPU, against 1%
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
    <testcase classname="interference-doctor.environment" name="environment:tvm" time="0">
      <system-out>4. note      TVM changes the SIGSEGV handler for the whole process [environment:tvm]
   Trigger   import tvm
   Evidence  Installs a handler for SIGSEGV
             Reached through imports: tvm -&gt; tvm_ffi</system-out>
    </testcase>
    <testcase classname="interference-doctor.environment" name="environment:cv2" time="0">
      <system-out>5. note      OpenCV changes LD_LIBRARY_PATH for the whole process [environment:cv2]
   Trigger   import cv2
   Evidence  Sets LD_LIBRARY_PATH</system-out>
    </testcase>
    <testcase classname="interference-doctor.environment" name="environment:mkl" time="0">
      <system-out>6. note      MKL changes MEMKIND_HEAP_MANAGER for the whole process [environment:mkl]
   Trigger   the first call of MKL cblas_sgemm
   Evidence  Sets MEMKIND_HEAP_MANAGER</system-out>
    </testcase>
    <testcase classname="interference-doctor.not-checked" name="alternating calls with MKL" time="0">
      <skipped message="--thorough settles it" />
    </testcase>
    <testcase classname="interference-doctor.not-checked" name="several workers with MKL" time="0">
      <skipped message="--thorough settles it" />
    </testcase>
    <testcase classname="interference-doctor.ruled-out" name="No lasting slowdown of OpenCV, TVM, NumPy and MKL from the others' steps, in either order, pins aside: at most 1.09x" time="0" />
    <testcase classname="interference-doctor.ruled-out" name="tvm.runtime.num_threads() does not slow cv2.VideoCapture (4 frames) and cv2.imdecode JPEG: at most 0.99x" time="0" />
    <testcase classname="interference-doctor.ruled-out" name="No failure, crash or hang at import, first use or exit, in either order" time="0" />
    <testcase classname="interference-doctor.ruled-out" name="A forked child can go on using TVM, OpenCV, NumPy and MKL" time="0" />
  </testsuite>
</testsuites>
<!-- interference-doctor:sha256:d500fcc90e72f2d6 -->
