import sys

from upcurve.cli.main import main

sys.exit(main())
