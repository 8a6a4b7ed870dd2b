"""One package's version, and no other difference, decides whether the program is well.

No rule can see that in one environment. package_findings.py makes the finding of `bisect`.
"""

from ..mechanism import Mechanism

NAME = "package-version"
MECHANISM = Mechanism(name=NAME, findings=lambda evidence: ())
