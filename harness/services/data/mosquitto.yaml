programs: [mosquitto]
packages: {apt: mosquitto, dnf: mosquitto, brew: mosquitto}
version: {args: -h}
usualport: 1883
drivers:
  go: [github.com/eclipse/paho.mqtt.golang, github.com/eclipse/paho.golang]
  npm: [mqtt]

dsn: mqtt://127.0.0.1:$PORT
# Only a file can turn on persistence. It names no port and no path, so it is right in every root.
dir: $SCRATCH_ROOT/data
init:
  - [sh, -c, echo persistence true > mosquitto.conf]
# With no listener in that file, it listens on loopback only.
run: mosquitto -c mosquitto.conf -p $PORT
# Version 2.0 forgets a TERM that comes between its line "running" and its main loop, which accepts connections.
ready: {tcp: true, log: New connection from}
user: nobody # as root it changes to an account that cannot write its data
snapshot: true
advice:
  Unable to open config file: >-
    AppArmor may confine this mosquitto to /etc/mosquitto, as Ubuntu does. Its profile goes by the program's path,
    so copy the program to a directory that comes first on PATH.

provision: {superuser: scratchkit}
login:
  user: scratchkit
  files:
    passwords: "$USERNAME:$PASSWORD_MOSQUITTO\n"
    # Without a listener, version 2.0 lets anonymous clients in, whatever allow_anonymous says.
    login.conf: |
      listener $PORT 127.0.0.1
      allow_anonymous false
      password_file $LOGIN/passwords
  program: mosquitto
  args: -c $LOGIN/login.conf

container:
  images: [eclipse-mosquitto]
