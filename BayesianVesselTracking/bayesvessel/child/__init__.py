"""One way to run work in a child process, for cohorts and for Slicer. It imports only the standard library."""
