"""`python -m pointpost`."""

from pointpost.cli import main

raise SystemExit(main())
