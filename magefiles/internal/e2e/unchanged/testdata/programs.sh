# Runs real programs in $TMPDIR while they get signals, and prints what they make.
set -e
cd "$(mktemp -d)"
export GIT_CONFIG_NOSYSTEM=1 GIT_CONFIG_GLOBAL=/dev/null LC_ALL=C
export GIT_AUTHOR_DATE='1700000000 +0000' GIT_COMMITTER_DATE='1700000000 +0000'
/usr/bin/python3 -I -c '
import os, signal, time
while not os.path.exists("done"):
    os.kill(0, signal.SIGCHLD)
    time.sleep(0.003)' &

mkdir src
for n in 1 2 3 4 5 6 7 8; do echo "$n" >"src/$n.in"; done
for shell in dash bash; do
	$shell -c 'for n in 1 2 3 4 5 6 7 8; do /bin/true & [ -f src/$n.in ] && echo src/*.in; done; wait'
done
printf 'all: $(patsubst %%.in,%%.out,$(wildcard src/*.in))\n%%.out: %%.in\n\t@cp $< $@\n' >Makefile
make -s -j4
git init -q -b main . && git add src && git -c user.name=a -c user.email=a@example.com commit -qm all
git rev-parse HEAD
tar -cf all.tar --sort=name src && mkdir copy && tar -xvf all.tar -C copy
/usr/bin/python3 -I -c '
import os, signal
for number in signal.SIGCHLD, signal.SIGALRM:
    signal.signal(number, lambda *_: None)
signal.setitimer(signal.ITIMER_REAL, 0.002, 0.002)
print(sum(os.path.exists("src/1.in") for _ in range(3000)))
def give_up(*_):
    signal.setitimer(signal.ITIMER_REAL, 0)
    raise TimeoutError
try:
    signal.setitimer(signal.ITIMER_REAL, 0)
    signal.signal(signal.SIGALRM, give_up)
    signal.setitimer(signal.ITIMER_REAL, 0.05)
    os.read(os.pipe()[0], 1)
except TimeoutError:
    print("timed out")'
node -e '
const fs = require("fs")
process.on("SIGCHLD", () => {})
fs.promises.cp("copy", "again", {recursive: true}).then(() => console.log(fs.readdirSync("again/src").join()))'
: >done
wait
