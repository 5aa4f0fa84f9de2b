"""Starts the Python driver."""

import sys

if sys.version_info < (3, 9):  # noqa: UP036
    sys.exit("The Python kernel needs Python 3.9 or later; this is " + sys.version.split()[0])

if __name__ == "__main__":
    # Put the driver on sys.path for this import only, whatever PYTHONSAFEPATH says.
    here = __file__.rpartition("/")[0]
    sys.path[:] = [here] + [entry for entry in sys.path if entry != here]
    from sandhub_kernel import driver

    del sys.path[0]
    driver.serve()
