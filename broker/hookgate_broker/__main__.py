from hookgate_broker.cli import main

main(prog_name="hookgate")
