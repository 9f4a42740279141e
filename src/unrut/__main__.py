from unrut.cli.main import main

main()
