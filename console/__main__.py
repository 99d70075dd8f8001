from console.commands import main

main(prog_name="mayrun")
