set -eux
# write types a line into the editor, saves it, and waits until the file has it.
write() {
	window=$(xdotool search --sync --onlyvisible --name 'note.txt - Mousepad')
	# There is no window manager to give it the keyboard.
	xdotool windowfocus --sync "$window" key ctrl+End type "$1"
	xdotool key Return ctrl+s
	until grep -sqx "$1" "$SCRATCH_ROOT/home/note.txt"; do sleep 0.1; done
}
write first
scratch restart
write second
test "$(cat "$SCRATCH_ROOT/home/note.txt")" = "$(printf 'first\nsecond')"
