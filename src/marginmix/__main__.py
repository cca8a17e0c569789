import sys

from marginmix.cli import main

sys.exit(main())
