<?xml version="1.0" encoding="utf-8"?>
<testsuites tests="1" time="0.000" failures="1" errors="0" name="interference-doctor">
  <testsuite tests="1" time="0.000" failures="1" errors="0" skipped="0" name="interference-doctor scan">
    <properties>
      <property name="verdict" value="found" />
      <property name="summary" value="Found 1 error." />
      <property name="fail_on" value="error" />
      <property name="python" value="" />
      <property name="tool_version" value="" />
    </properties>
    <testcase classname="interference-doctor.float-mode" name="float-mode:flusher" time="0">
      <failure message="flusher changes the float mode" type="error">1. error     flusher changes the float mode [float-mode:flusher]
   Fix       verified
               export FLUSHER_FTZ=0</failure>
    </testcase>
  </testsuite>
</testsuites>
