"""The code that runs in the sandbox's own processes.

Those may use another interpreter, with no unrut in it. So this package keeps to the standard library of Python 3.9,
imports its modules relatively, and is loaded by its path.

    host                  `unrut.evaluation.sandbox`: holds the keys, the clock and the output
      warden              outlives the host, to leave nothing behind. A container or `sandbox-exec` starts here
        server            confined: loads the program once
          job, job, ...   confined further: one fork for each run
"""
