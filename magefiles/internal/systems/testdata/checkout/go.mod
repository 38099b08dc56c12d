module example.com/systems/probe

go 1.24
