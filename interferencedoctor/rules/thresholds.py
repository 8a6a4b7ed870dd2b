"""The figures that several rules turn on, each with its reason.

"CPUs" are CPUs' worth of threads. Those of a comparison are in engine/thresholds.py.
"""

# Noise.
CONTROL_QUEUES = 0.3  # of its demand, whatever the other load; two threads on one CPU wait for half

# Threads.
BUSY = 0.2  # of a CPU: such a thread is at work, and no timer or heartbeat
BURNING = 0.25  # CPUs that idle threads want; less is a pool falling asleep
SETTLED = 0.15  # seconds; OpenBLAS spins for 0.1 after it loads, in healthy programs too
SUSTAINED = 0.3  # seconds; longer than any pool spins after its last call
STARVED = 0.15  # CPUs of a line's own threads that wait, beyond the scheduler's usual delay
EXCESS = 0.3  # CPUs wanted beyond those allowed; threads that hand work over overlap by less
NEVER_RESTS = 0.8  # of a CPU for each thread; an engine with work of its own pauses more
SATURATED = 0.75  # of a mask's CPUs, so that more CPUs would have been used
QUEUEING = 0.5  # CPUs of callers that wait inside a mask
MOSTLY = 0.6  # of the busy time, for a symptom that was seen only from outside
OFTEN = 0.3  # of the busy time, for one that comes in spells

# Crowds and quotas.
CROWDED = 1.4  # demand over CPUs; threads that share one pool exceed them a little without harm
CROWDED_BY_THREADS = 1.7  # callers in one process hand the GIL around, which inflates their demand
THROTTLED = 0.2  # of a quota's periods; start-up alone reaches less
LEAST_THROTTLED = 3  # periods
BAD_TAIL = 3  # times the 99th percentile within the budget

# Lines of a program.
VICTIM_SHARE = 0.05  # of the repeated work; a smaller line cannot make the program slow
VICTIM_SECONDS = 0.03  # the least time that is worth an error
LEAST_CALL = 100e-6  # seconds; no pool splits a shorter call
TRACING = 2e-6  # seconds at most that the observer adds to a hit, and that are in no line
REPEATED = 5  # hits, for a line to be part of a loop
LEAST_HITS = 6  # sampled hits: two groups of three
HOLDS_TIME = 0.1  # of the callers' time, for a library to be named beside a crowd's culprit

# Whole runs.
OBSERVER_SLOWS = 1.5  # times, and a second more; less may be a cold disk cache
ERRATIC = 1.5  # between the default's own runs; then "no gain" is no answer
WORTH_SEARCHING = 0.25  # seconds in native libraries, for `run --verify` to call a program slow

# Native code.
HOLDS_MUCH = 0.3  # of the time, for a library or a function to be worth a suspicion
IDLE_CPUS = 0.6  # that a program leaves unused, for more threads to be worth a try
PAYS_FOR_SUBNORMALS = 3  # times as long a multiplication; CPUs that do not pay stay below 1.5

# Failures.
# A program that works spreads its time wider than this, or waits for something.
TIGHT_LOOP_LINES = 6
TIGHT_LOOP_SHARE = 0.8
SAME_ANSWER = 1e-3  # relative; another order of summing in float32 moves a digest by less

# GPUs.
# Of the time. NVML's figure is a mean over up to a second, so less tells nothing of one line.
GPU_AT_WORK = 0.5
RESERVES = 0.25  # of a GPU's memory; a context alone takes a few hundred MB
LEAST_GPU_WAIT_MS = 1  # a shorter read is the cost of the copy

# Look-alikes.
TINY_MS = 0.05  # a call this short is mostly dispatch
# The same on a GPU, where a launch costs more, and in a line profile, which may be of one.
TINY_PROFILED_MS = 0.1
DISPATCH_MS = 0.0005  # less than this is plain Python, or a call that batching would hardly beat
MANY_IN_PROGRAM = 5000  # tiny calls; fewer cannot add up to a time that anybody notices
MANY_IN_RUN = 200  # the same for one run of a model
CALLER_IDLE = 0.5  # of a hit; in an ordinary parallel call the caller works too
WAIT_MS = 10  # the least wait for queued work that is worth a note
WORK_DEFERRED = 3  # times the work that the queuing line sees done
COLD = 5  # times the steady state; caches alone explain less
COLD_MS = 50  # nobody notices a shorter wait, and a scheduler's hiccup stays below it
DOMINANT = 0.5  # of the time: more than all the others together
LAGGING = 10  # times the rows that do like work, which differ by less among themselves
LAGGING_ALL = 30  # the same for a row with no kin
COSTLIER_FUNCTION = 3  # times the next one, call for call
WORTH_SAYING_MS = 100  # a program shorter than this has no hot spot worth the name
UNACCOUNTED = 0.2  # of the clock's time; a profiler's own overhead explains less
BOOKKEEPING_MS = 0.5  # a profiler's own total holds some time between the rows
