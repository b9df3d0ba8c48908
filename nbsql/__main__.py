from nbsql.cli import main

main()
