"""These scripts run on one core. The libraries read the variables on import, so they are set here."""

import os

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")
