from mirage_ds.cli import main

main()
