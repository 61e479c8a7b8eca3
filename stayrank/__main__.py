from stayrank.cli import main

main()
