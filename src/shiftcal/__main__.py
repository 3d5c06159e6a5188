from shiftcal.cli import main

main()
