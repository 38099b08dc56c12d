apps:
  editor:
    kind: worker
    display: true
    run: mousepad $HOME/note.txt
    suite: {run: sh suite.sh, isolate: true, timeout: 3m}
