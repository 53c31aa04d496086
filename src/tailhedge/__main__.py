from tailhedge.cli import main

main()
