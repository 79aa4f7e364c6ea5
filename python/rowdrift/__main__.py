"""`python -m rowdrift` is the command, for where it is not on the PATH."""

import os
import sys

from ._engine import program

os.execv(program(), [program(), *sys.argv[1:]])
