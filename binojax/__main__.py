from binojax.cli import main

main()
