from seatrial.cli.main import program

program()
