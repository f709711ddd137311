"""What every workflow needs of the machine: cores, compiled loops and safe output."""
