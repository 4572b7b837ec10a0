from sarjit.cli import main

main()
