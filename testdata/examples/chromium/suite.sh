set -eux
window=$(xdotool search --sync --onlyvisible --name '^(Loading|Ready) - Chromium')
# There is no window manager to give it the keyboard.
xdotool windowfocus --sync "$window" search --sync --name '^Ready'
xdotool type hello
xdotool search --sync --name '^Typed hello'
curl -fsS "$SCRATCH_URL/json/list" | grep 'Typed hello'
