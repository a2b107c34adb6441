from kernelgen.cli import main

raise SystemExit(main())
