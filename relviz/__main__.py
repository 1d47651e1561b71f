"""`python -m relviz`, the same as the `relviz` command."""

from relviz.cli import main

raise SystemExit(main())
