<?xml version="1.0" encoding="utf-8"?>
<testsuites tests="14" time="42.850" failures="1" errors="0" skipped="1" name="interference-doctor">
  <testsuite tests="14" time="42.850" failures="1" errors="0" skipped="1" name="interference-doctor scan">
    <properties>
      <property name="verdict" value="found" />
      <property name="summary" value="Found 1 error, 2 warnings and 3 notes." />
      <property name="fail_on" value="error" />
      <property name="python" value="3.11.7" />
      <property name="tool_version" value="0.1.0" />
    </properties>
    <testcase classname="interference-doctor.affinity" name="affinity:tvm" time="0">
      <failure message="TVM pins the calling thread to one CPU, and OpenCV and MKL inherit it" type="error">1. error     TVM pins the calling thread to one CPU, and OpenCV and MKL inherit it [affinity:tvm]
   Measured  cv2.cvtColor BGR to HSV: 2.58 ms -&gt; 5.00 ms, 1.92x slower (1.80-2.06); 3 pairs
             MKL cblas_sgemm: 0.97 ms -&gt; 1.58 ms, 1.64x slower (1.39-1.93); 1 pair
   Trigger   tvm.runtime.num_threads()
   Evidence  CPUs allowed 0-1 -&gt; 0
             OpenCV then uses 1 thread, not 2
   Fix       verified: back to 1.00x (0.93-1.07); no cost to TVM
               export TVM_BIND_THREADS=0
   Or        verified: back to 0.99x (0.92-1.07); no cost to TVM
               import os
               cpus = os.sched_getaffinity(0)
               # ... then, right after tvm.runtime.num_threads():
               os.sched_setaffinity(0, cpus)
   No help   TVM_NUM_THREADS=1: still 2.12x
             OMP_NUM_THREADS=1: still 2.13x
             threadpool_limits(1): still 1.89x</failure>
    </testcase>
    <testcase classname="interference-doctor.oversubscription" name="oversubscription:numpy" time="0">
      <system-out>2. warning   NumPy's pools outnumber the CPUs in 2 worker processes [oversubscription:numpy]
   Measured  numpy.linalg.inv in 2 processes: 2.03 ms -&gt; 4.76 ms, 3.10x slower (1.25-7.71); 3 pairs
   Trigger   2 processes that call it at once
   Evidence  2 worker processes keep 4 threads busy, which want 3.6 of 2 CPUs
             Threads spend 45% of their time waiting for a CPU, against 3%
             376 forced switches a second, against 65
             Thread budget: 1 for each of 2 worker processes
   Fix       verified: 2.03 ms, 3.10x (1.25-7.71) the throughput
               export OPENBLAS_NUM_THREADS=1
   Advice    This concerns only a program with several workers; describe yours with --workers N.</system-out>
    </testcase>
    <testcase classname="interference-doctor.spin" name="spin:numpy" time="0">
      <system-out>3. warning   NumPy's idle threads spin after each call, and slow MKL and OpenCV when calls alternate [spin:numpy]
   Measured  MKL cblas_sgemm: 0.86 ms -&gt; 1.95 ms, 2.31x slower (2.03-2.63); 3 pairs
             cv2.cvtColor BGR to HSV: 2.01 ms -&gt; 2.80 ms, 1.39x slower (1.24-1.56); 1 pair
   Trigger   numpy.matmul before each call
   Evidence  After a call returns, idle threads still want 1.0 CPUs
             Spinning: 1 thread started by import numpy
             Threads spend 36% of their time waiting for a CPU, against 14%
   Fix       verified: back to 0.98x (0.91-1.06); no cost to NumPy
               export OPENBLAS_THREAD_TIMEOUT=4
   No help   OMP_WAIT_POLICY=PASSIVE: still 1.94x</system-out>
    </testcase>
    <testcase classname="interference-doctor.environment" name="environment:tvm" time="0">
      <system-out>4. note      TVM changes SIGSEGV for the whole process [environment:tvm]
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
      <skipped message="1.20x (0.98-1.46): neither confirmed nor ruled out" />
    </testcase>
    <testcase classname="interference-doctor.ruled-out" name="No lasting slowdown of OpenCV, NumPy, MKL and TVM from the others' steps, in either order, pins aside: at most 1.06x" time="0" />
    <testcase classname="interference-doctor.ruled-out" name="No slowdown of others by calls in alternation with TVM and MKL: at most 1.05x" time="0" />
    <testcase classname="interference-doctor.ruled-out" name="No loss from several workers in OpenCV: at most 1.03x" time="0" />
    <testcase classname="interference-doctor.ruled-out" name="No failure, crash or hang at import, first use or exit, in either order" time="0" />
    <testcase classname="interference-doctor.ruled-out" name="A forked child can go on using OpenCV, TVM, NumPy and MKL" time="0" />
    <testcase classname="interference-doctor.ruled-out" name="import tvm and the first call of a parallel TVM kernel: cv2.cvtColor BGR to HSV is not slower, 0.99x (0.87-1.11)" time="0" />
    <testcase classname="interference-doctor.ruled-out" name="tvm.runtime.num_threads() once OpenCV has run: cv2.cvtColor BGR to HSV is not slower, 1.01x (0.95-1.09)" time="0" />
  </testsuite>
</testsuites>
