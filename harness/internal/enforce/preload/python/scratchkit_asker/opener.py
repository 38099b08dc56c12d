"""Finds out whether a call of open has an opener, which its audit event does not say.

It reads the caller's bytecode. Replacing open would be simpler, but tools such as pyfakefs know it as a built-in.
"""

__tracebackhide__ = True

VARIABLES = ("LOAD_FAST", "LOAD_DEREF", "LOAD_NAME", "LOAD_GLOBAL")


def keyword_steps(frame, keyword):
    """Returns the (operation, argument) pairs that compute a keyword argument of the call that the frame is making."""
    import dis

    done = [i for i in dis.get_instructions(frame.f_code) if i.offset <= frame.f_lasti]
    while done[-1].opname in ("PRECALL", "CALL", "CALL_KW", "CALL_FUNCTION_KW"):
        call = done.pop()
    names = done.pop()
    if names.opname != "KW_NAMES" and not (names.opname == "LOAD_CONST" and call.opname.endswith("_KW")):
        return []
    wanted = frame.f_code.co_consts[names.arg]
    if keyword not in wanted or names.is_jump_target:
        return []
    # Going backwards, an argument is complete once its steps leave one value on the stack.
    later, steps, values = len(wanted) - 1 - wanted.index(keyword), [], 0
    for i in reversed(done):
        if i.opname.count("LOAD_FAST") == 2:
            parts = [("LOAD_FAST", name, 1) for name in reversed(i.argval)]
        else:
            parts = [(i.opname, i.argval, dis.stack_effect(i.opcode, i.arg))]
        for operation, argument, effect in parts:
            if operation != "EXTENDED_ARG":
                steps.insert(0, (operation, argument))
                values += effect
            if values == 1 and later == 0:
                return [] if i.is_jump_target else steps
            if values == 1:
                later, steps, values = later - 1, [], 0
        if i.is_jump_target:
            break  # the value depends on a condition
    return []


def is_certain(frame):
    """Reports whether the call that the frame is making surely has an opener that is not None."""
    if not any(isinstance(names, tuple) and "opener" in names for names in frame.f_code.co_consts):
        return False
    try:
        steps = keyword_steps(frame, "opener")
        operation, name = steps[-1]
    except Exception:
        return False  # there is no such argument, or this Python has other bytecode
    if operation.startswith(VARIABLES):
        return frame.f_locals.get(name, frame.f_globals.get(name)) is not None
    is_partial = operation.startswith("CALL") and any(argument == "partial" for _, argument in steps[:3])
    return is_partial or operation in ("MAKE_FUNCTION", "SET_FUNCTION_ATTRIBUTE")
