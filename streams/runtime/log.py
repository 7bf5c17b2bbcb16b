"""Where warnings go. The commands print them on standard error."""

import logging

log = logging.getLogger("streams")
