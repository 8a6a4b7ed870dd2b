"""The figures that a comparison turns on, each with its reason."""

# Ratios of one arm's time to another's.
SLOWER = 1.2  # identical processes in turns never differed by this much; "clear" must rule it out
NEGLIGIBLE = 1.1  # "slower" must rule out a truth this small, and a fix must gain more
WELL_WITHIN = 1.16  # a fix that leaves more will not be shown clear, however long it is timed
WORTH_CONFIRMING = 1.28  # a usage pattern below this takes too many pairs to prove
PLAIN = 1.4  # so far past SLOWER that a longer screen could not spare the confirmation
STEADY = 0.06  # the scatter of log ratios at which three pairs can give a verdict
STALLED = 2  # a single turn that raises an arm's mean this much is not put down to chance

# Other load. The shares scale with the host.
FOREIGN_SHARE = 0.1  # of the allowed CPUs; the idle counters are no more exact than this
WAITING_SHARE = 0.06  # of the control's demand, spent waiting; from here a lost CPU starts to hide
HELD_UP = 0.3  # CPUs' worth of a turn's threads that waited, for a neighbour to explain its stall
QUIET_TRIES = 6  # for a round of turns to find a quiet period
SPARE_PAIRS = 3  # of runs, in place of those that other load or a chance failure spoiled

# Whole runs.
WORTH_A_SETTING = 1.05  # a smaller gain is not worth a line in a deployment
LARGE_SAVING = 1.5  # of CPU time or memory; less is no finding where the speed is the same
IN_DOUBT = 1.12  # times the bar of a search: a gain below this gets another run
LOST = 1.3  # times the control's time: a run of a search is stopped there
CONTROL_EVERY = 6  # runs of a search, since a host's speed drifts
CLOCK_JITTER = 0.05  # seconds by which the start of a process varies
LEAST_LOOP_HITS = 5  # for a line to be part of a loop, and for a stopped loop to have been timed
ASLEEP = 0.15  # of its time on a CPU, or waiting for one: below this a line only waits

# Failures.
REPEATS = 2  # in fresh processes; once may be luck
RECURRENCES = 3  # runs in which a failure must come again to be pursued
# Runs with a cure that all go well, and runs among them without it that all fail. With the runs
# that came before, a failure that is mere chance passes this less than once in 1,000.
FRESH_RUNS, FRESH_CONTROLS = 5, 3
# The loader gives the same answer to the same files, so a cure aimed at its refusal needs fewer.
FRESH_RUNS_OF_LOADER, FRESH_CONTROLS_OF_LOADER = 2, 1
LUCK = 0.001  # for a failure that comes only now and then: the chance that a cure's runs were luck
MOST_FRESH_RUNS = 20  # enough for a failure that comes every other time
