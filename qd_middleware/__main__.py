from qd_middleware.cli.main import main

main()
