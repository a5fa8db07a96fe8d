from kforge_script.cli.main import main

main()
