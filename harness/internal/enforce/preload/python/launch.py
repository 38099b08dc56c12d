# With -I, -E or -S, Python does not import our sitecustomize. It is then given this script, followed by its own
# arguments from -c, -m or the script on. This hooks the process, and runs those as Python would have.
import posix
import sys

DIRECTORY = __file__.rpartition("/")[0]


def run_file(path, namespace):
    with open(path, "rb") as source:
        code = compile(source.read(), path, "exec")
    exec(code, namespace)


def run_program(args, main, set_first_path):
    if args[0] == "-m":
        import runpy

        sys.argv[:] = ["-m"] + args[2:]
        set_first_path(posix.getcwd())
        runpy._run_module_as_main(args[1])
    elif args[0] == "-c":
        sys.argv[:] = ["-c"] + args[2:]
        set_first_path("")
        exec(compile(args[1], "<string>", "exec"), vars(main))
    elif args[0] in ("", "-"):
        sys.argv[:] = args
        set_first_path("")
        if not sys.flags.inspect:
            exec(compile(sys.stdin.buffer.read(), "<stdin>", "exec"), vars(main))
    else:
        sys.argv[:] = args
        run_script(args[0], main, set_first_path)


def run_script(script, main, set_first_path):
    import os.path
    import zipimport

    path = os.path.abspath(script)
    if not os.path.exists(path):
        print(f"{sys.executable}: can't open file {path!r}: [Errno 2] No such file or directory", file=sys.stderr)
        sys.exit(2)
    try:
        if not os.path.isdir(path):
            zipimport.zipimporter(path)
    except zipimport.ZipImportError:
        holds_main_module = False
    else:
        holds_main_module = True
    if holds_main_module:
        import runpy

        sys.path.insert(0, path)
        runpy._run_module_as_main("__main__", alter_argv=False)
    else:
        set_first_path(os.path.dirname(os.path.realpath(path)))
        main.__file__, main.__cached__ = path, None
        run_file(path, vars(main))


def launch():
    has_first_path = not (sys.flags.isolated or getattr(sys.flags, "safe_path", False))
    if has_first_path:
        del sys.path[0]
    sys.path.insert(0, DIRECTORY)
    loader = DIRECTORY + "/sitecustomize.py"
    run_file(loader, {"__name__": "loader", "__file__": loader})
    if hasattr(sys, "orig_argv"):
        sys.orig_argv.remove(__file__)

    main = sys.modules["__main__"] = type(sys)("__main__")
    main.__builtins__ = __builtins__
    try:
        run_program(sys.argv[1:] or [""], main, lambda path: has_first_path and sys.path.insert(0, path))
    except Exception as error:
        frames = error.__traceback__
        while frames and frames.tb_frame.f_globals is globals():
            frames = frames.tb_next
        sys.excepthook(type(error), error.with_traceback(frames), frames)
        sys.exit(1)


launch()
