<?xml version="1.0" encoding="utf-8"?>
<testsuites tests="16" time="32.640" failures="1" errors="0" skipped="1" name="interference-doctor">
  <testsuite tests="16" time="32.640" failures="1" errors="0" skipped="1" name="interference-doctor scan">
    <properties>
      <property name="verdict" value="found" />
      <property name="summary" value="Found 1 error, 3 warnings and 3 notes." />
      <property name="fail_on" value="error" />
      <property name="python" value="3.11.7" />
      <property name="tool_version" value="0.1.0" />
    </properties>
    <testcase classname="interference-doctor.affinity" name="affinity:tvm" time="0">
      <failure message="TVM pins the calling thread to one CPU, and OpenCV and MKL inherit it" type="error">1. error     TVM pins the calling thread to one CPU, and OpenCV and MKL inherit it [affinity:tvm]
   Measured  cv2.cvtColor BGR to HSV: 1.03 ms -&gt; 2.20 ms, 2.14x slower (1.52-3.01); 3 pairs
             cv2.cvtColor BGR to RGB: 80.9 us -&gt; 0.15 ms, 1.86x slower (1.60-2.16); 3 pairs
             MKL cblas_sgemm: 0.67 ms -&gt; 1.31 ms, 1.95x slower (1.81-2.09); 1 pair
   Trigger   tvm.runtime.num_threads()
   Evidence  CPUs allowed 0-1 -&gt; 0
             OpenCV then uses 1 thread, not 2
   Fix       verified: back to 1.01x (0.89-1.15); no cost to TVM
               export TVM_BIND_THREADS=0
   Or        verified: back to 1.01x (0.92-1.12); no cost to TVM
               import os
               cpus = os.sched_getaffinity(0)
               # ... then, right after tvm.runtime.num_threads():
               os.sched_setaffinity(0, cpus)
   No help   TVM_NUM_THREADS=1: still 2.47x (2.22-2.75)
             OMP_NUM_THREADS=1: still 2.00x (1.65-2.43)
             threadpool_limits(1): still 2.13x (1.79-2.53)</failure>
    </testcase>
    <testcase classname="interference-doctor.oversubscription" name="oversubscription:numpy" time="0">
      <system-out>2. warning   NumPy's pools outnumber the CPUs in 2 worker processes [oversubscription:numpy]
   Measured  numpy.linalg.inv in 2 processes: 0.95 ms -&gt; 2.09 ms, 2.62x slower (1.20-5.74); 6 pairs
   Trigger   2 processes that call it at once
   Evidence  2 worker processes keep 4 threads busy, which want 3.4 of 2 CPUs
             Threads spend 42% of their time waiting for a CPU, against 1%
             286 forced switches a second, against 70
             Thread budget: 1 for each of 2 worker processes
   Fix       verified: 2.62x (1.20-5.74) as fast
               export OPENBLAS_NUM_THREADS=1
   Advice    This concerns only a program with several workers; describe yours with --workers N.</system-out>
    </testcase>
    <testcase classname="interference-doctor.spin" name="spin:numpy" time="0">
      <system-out>3. warning   NumPy's idle threads spin after each call, and slow OpenCV and MKL when calls alternate [spin:numpy]
   Measured  cv2.cvtColor BGR to HSV: 1.06 ms -&gt; 1.94 ms, 1.80x slower (1.14-2.85); 3 pairs
             MKL cblas_sgemm: 0.67 ms -&gt; 3.29 ms, 4.90x slower (4.54-5.29); 1 pair
   Trigger   numpy.matmul before each call
   Evidence  After a call returns, idle threads still want 1.0 CPUs
             Spinning: import numpy (1 thread)
             Threads spend 39% of their time waiting for a CPU, against 15%
             833 forced switches a second, against 205
   Fix       verified: back to 1.01x (0.90-1.15); no cost to NumPy
               export OPENBLAS_THREAD_TIMEOUT=4
   No help   OMP_WAIT_POLICY=PASSIVE: still 1.54x (1.34-1.77)</system-out>
    </testcase>
    <testcase classname="interference-doctor.spin" name="spin:mkl" time="0">
      <system-out>4. warning   MKL's idle threads spin after each call, and slow OpenCV when calls alternate [spin:mkl]
   Measured  cv2.cvtColor BGR to HSV: 1.11 ms -&gt; 2.12 ms, 1.77x slower (1.17-2.68); 3 pairs
   Trigger   MKL cblas_sgemm before each call
   Evidence  After a call returns, idle threads still want 1.0 CPUs
             Spinning: the first call of MKL cblas_sgemm (1 thread)
             Threads spend 42% of their time waiting for a CPU, against 6%
             20,169 forced switches a second, against 164
   Fix       verified: back to 0.99x (0.93-1.07); no cost to MKL
               export KMP_BLOCKTIME=0
   Or        verified: back to 1.00x (0.93-1.07); no cost to MKL
               export OMP_WAIT_POLICY=PASSIVE</system-out>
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
    <testcase classname="interference-doctor.not-checked" name="MKL cblas_sgemm in 2 processes" time="0">
      <skipped message="1.12x (0.90-1.39): neither confirmed nor ruled out" />
    </testcase>
    <testcase classname="interference-doctor.ruled-out" name="No lasting slowdown of OpenCV, TVM, NumPy and MKL from the others' steps, in either order, pins aside: at most 1.07x" time="0" />
    <testcase classname="interference-doctor.ruled-out" name="tvm.runtime.num_threads() does not slow cv2.VideoCapture (4 frames), cv2.imdecode JPEG, numpy.matmul and numpy.linalg.inv: at most 0.99x" time="0" />
    <testcase classname="interference-doctor.ruled-out" name="import tvm and the first call of a parallel TVM kernel does not slow cv2.cvtColor BGR to HSV: at most 1.00x" time="0" />
    <testcase classname="interference-doctor.ruled-out" name="tvm.runtime.num_threads() once OpenCV has run does not slow cv2.cvtColor BGR to HSV: at most 0.99x" time="0" />
    <testcase classname="interference-doctor.ruled-out" name="No slowdown of others by calls in alternation with OpenCV and TVM: at most 1.07x" time="0" />
    <testcase classname="interference-doctor.ruled-out" name="No loss from several workers in OpenCV: at most 1.10x" time="0" />
    <testcase classname="interference-doctor.ruled-out" name="No failure, crash or hang at import, first use or exit, in either order" time="0" />
    <testcase classname="interference-doctor.ruled-out" name="A forked child can go on using OpenCV, TVM, NumPy and MKL" time="0" />
  </testsuite>
</testsuites>
