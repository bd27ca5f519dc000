from tomobin.cli.main import main

raise SystemExit(main())
