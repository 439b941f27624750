from warpaint.cli import main

main()
