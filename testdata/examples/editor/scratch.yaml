apps:
  editor:
    kind: worker
    display: true
    run: mousepad $HOME/note.txt
    suite: {run: sh suite.sh, timeout: 3m}
