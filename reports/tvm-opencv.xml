<?xml version="1.0" encoding="utf-8"?>
<testsuites tests="16" time="60.550" failures="1" errors="0" skipped="2" name="interference-doctor">
  <testsuite tests="16" time="60.550" failures="1" errors="0" skipped="2" name="interference-doctor scan">
    <properties>
      <property name="verdict" value="found" />
      <property name="summary" value="Found 1 error, 2 warnings and 3 notes." />
      <property name="fail_on" value="error" />
      <property name="python" value="3.11.7" />
      <property name="tool_version" value="0.1.0" />
    </properties>
    <testcase classname="interference-doctor.affinity" name="affinity:tvm" time="0">
      <failure message="TVM pins the calling thread to one CPU, and OpenCV and MKL inherit it" type="error">1. error     TVM pins the calling thread to one CPU, and OpenCV and MKL inherit it [affinity:tvm]
   Measured  cv2.cvtColor BGR to HSV: 3.95 ms -&gt; 7.68 ms, 1.94x slower (1.88-2.01); 3 pairs
             cv2.cvtColor BGR to RGB: 0.73 ms -&gt; 1.69 ms, 2.36x slower (1.94-2.87); 3 pairs
             MKL cblas_sgemm: 1.00 ms -&gt; 1.99 ms, 1.99x slower (1.78-2.24); 1 pair
   Trigger   tvm.runtime.num_threads()
   Evidence  CPUs allowed 0-1 -&gt; 0
             OpenCV then uses 1 thread, not 2
   Fix       verified: back to 0.98x (0.91-1.06); no cost to TVM
               export TVM_BIND_THREADS=0
   Or        verified: back to 0.97x (0.90-1.05); no cost to TVM
               import os
               cpus = os.sched_getaffinity(0)
               # ... then, right after tvm.runtime.num_threads():
               os.sched_setaffinity(0, cpus)
   No help   TVM_NUM_THREADS=1: still 1.82x
             OMP_NUM_THREADS=1: still 1.82x
             threadpool_limits(1): still 1.86x</failure>
    </testcase>
    <testcase classname="interference-doctor.oversubscription" name="oversubscription:numpy" time="0">
      <system-out>2. warning   NumPy's pools outnumber the CPUs in 2 worker processes [oversubscription:numpy]
   Measured  numpy.linalg.inv in 2 processes: 5.27 ms -&gt; 12.1 ms, 2.12x slower (1.50-3.01); 6 pairs
   Trigger   2 processes that call it at once
   Evidence  2 worker processes keep 4 threads busy, which want 4.0 of 2 CPUs
             Threads spend 50% of their time waiting for a CPU, against 6%
             533 forced switches a second, against 61
             Thread budget: 1 for each of 2 worker processes
   Fix       verified: 5.27 ms, 2.12x (1.50-3.01) the throughput
               export OPENBLAS_NUM_THREADS=1
   Advice    This concerns only a program with several workers; describe yours with --workers N.</system-out>
    </testcase>
    <testcase classname="interference-doctor.spin" name="spin:numpy" time="0">
      <system-out>3. warning   NumPy's idle threads spin after each call, and slow MKL and OpenCV when calls alternate [spin:numpy]
   Measured  MKL cblas_sgemm: 1.12 ms -&gt; 2.17 ms, 1.93x slower (1.76-2.11); 3 pairs
             cv2.cvtColor BGR to HSV: 4.06 ms -&gt; 6.29 ms, 1.55x slower (1.24-1.93); 1 pair
   Trigger   numpy.matmul before each call
   Evidence  After a call returns, idle threads still want 1.0 CPUs
             Spinning: 1 thread started by import numpy
             Threads spend 38% of their time waiting for a CPU, against 23%
   Fix       verified: back to 0.99x (0.92-1.07); no cost to NumPy
               export OPENBLAS_THREAD_TIMEOUT=4
   No help   OMP_WAIT_POLICY=PASSIVE: still 1.93x</system-out>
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
    <testcase classname="interference-doctor.not-checked" name="MKL cblas_sgemm in 2 processes" time="0">
      <skipped message="1.16x (0.94-1.42): neither confirmed nor ruled out" />
    </testcase>
    <testcase classname="interference-doctor.not-checked" name="cv2.cvtColor BGR to HSV with MKL" time="0">
      <skipped message="1.26x (0.37-4.34): neither confirmed nor ruled out" />
    </testcase>
    <testcase classname="interference-doctor.ruled-out" name="No lasting slowdown of TVM, OpenCV, NumPy and MKL from the others' steps, in either order, pins aside: at most 1.06x" time="0" />
    <testcase classname="interference-doctor.ruled-out" name="tvm.runtime.num_threads() does not slow cv2.VideoCapture (4 frames), cv2.imdecode JPEG, numpy.matmul and numpy.linalg.inv: at most 1.04x" time="0" />
    <testcase classname="interference-doctor.ruled-out" name="No slowdown of others by calls in alternation with OpenCV and TVM: at most 1.11x" time="0" />
    <testcase classname="interference-doctor.ruled-out" name="No loss from several workers in OpenCV: at most 1.05x" time="0" />
    <testcase classname="interference-doctor.ruled-out" name="No failure, crash or hang at import, first use or exit, in either order" time="0" />
    <testcase classname="interference-doctor.ruled-out" name="A forked child can go on using OpenCV, TVM, NumPy and MKL" time="0" />
    <testcase classname="interference-doctor.ruled-out" name="import tvm and the first call of a parallel TVM kernel: cv2.cvtColor BGR to HSV is not slower, 1.02x (0.94-1.10)" time="0" />
    <testcase classname="interference-doctor.ruled-out" name="tvm.runtime.num_threads() once OpenCV has run: cv2.cvtColor BGR to HSV is not slower, 1.00x (0.93-1.08)" time="0" />
  </testsuite>
</testsuites>
